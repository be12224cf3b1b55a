"""Running a command in a fork of a process that has done its imports, which take most of a short run's time."""

import multiprocessing
import os
import pkgutil
import re
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from subprocess import CompletedProcess

import target_validated
import validated

COMMANDS = {
    "target-validated": "target_validated.cli",
    "tap-file": "tap_file.cli",
    "tap-rest": "tap_rest.cli",
    "validated": "validated.cli",
}
_MODULES = [
    module.name
    for package in (validated, target_validated)
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    if not re.search("spark|hadoop", module.name)
]
_LIBRARIES = [
    "dateutil.parser",
    "jinja2",
    "jmespath",
    "python_calamine",
    "simplejson",
    "tenacity",
    "xlsxwriter",
    "yaml",
]

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["pytest", *_LIBRARIES, *COMMANDS.values(), *_MODULES])


def run(arguments, stdin, folder, environment):
    with tempfile.TemporaryDirectory() as place:
        streams = [Path(place, name) for name in ("stdin", "stdout", "stderr")]
        streams[0].write_bytes(stdin)
        process = _forks.Process(target=_become, args=[arguments, streams, folder, environment])
        process.start()
        process.join()
        return CompletedProcess(arguments, process.exitcode, streams[1].read_bytes(), streams[2].read_bytes())


def _become(arguments, streams, folder, environment):
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT if number else os.O_RDONLY), number)
    sys.stdin, sys.argv = os.fdopen(0), arguments
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    import_module(COMMANDS[arguments[0]]).main(prog_name=arguments[0])
