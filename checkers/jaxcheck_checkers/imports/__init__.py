"""Which file an import means, and which files import a given one."""
