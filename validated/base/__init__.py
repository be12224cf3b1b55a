"""What every other part uses: errors, settings, wording, and safe ways with files."""
