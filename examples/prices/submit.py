"""The validated command as a script, which is what spark-submit takes."""

from validated.cli import main

main()
