"""`python -m equivalence`."""

from equivalence.cli import main

if __name__ == "__main__":
    main(prog_name="equivalence")
