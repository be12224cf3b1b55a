"""The load: reader, Batch, Checked, Change, destination. It prints nothing, and leaves signals alone."""
