from pathlib import Path

VALUES = [len(path.name) / 10 for path in Path("defects").iterdir()]
