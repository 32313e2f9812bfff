"""`python -m tools.ports.run PORT` runs that port's adapter, installing it first if need be."""

import os
import sys

from tools.ports import ports

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in ports():
        sys.exit(f"Name one port: {', '.join(ports())}.")
    command = ports()[sys.argv[1]].install()
    os.execvp(command[0], command)
