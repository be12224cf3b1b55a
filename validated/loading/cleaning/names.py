"""Which input column an output is, where it is only a rename."""

from validated.base.errors import UsageFailure, did_you_mean
from validated.loading.settings import StreamSettings
from validated.tables.table import matching


def renamed_from(expression: str, columns: list[str]) -> str | None:
    """The column that an expression merely names, with or without quotes."""
    name = expression.strip()
    unquoted = name[1:-1].replace('""', '"') if name[:1] == name[-1:] == '"' else name
    return matching(expression, columns) or matching(unquoted, columns)


def output_key(settings: StreamSettings, taps_key: list[str], stream: str) -> list[str]:
    """The tap's key follows its columns through a rename."""
    key = list(dict.fromkeys(taps_key if settings.key_properties is None else settings.key_properties))
    outputs = settings.outputs
    if outputs and settings.key_properties is None:
        renames = {renamed_from(sql, key): output for output, sql in reversed(outputs.items())}
        key = [renames.get(name, name) for name in key]
    for name in key if outputs else []:
        if name not in outputs:
            raise UsageFailure(
                f'The key of "{stream}" has "{name}", which "select" does not give.',
                f'Select it, or set "key_properties" to output columns. {did_you_mean(name, outputs)}',
            )
    return key
