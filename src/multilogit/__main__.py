"""`python -m multilogit`."""

from multilogit.cli import main

if __name__ == "__main__":
    main()
