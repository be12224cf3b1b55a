"""What the commands share. Nothing here imports a tap or the target."""

__version__ = "0.1.0"
