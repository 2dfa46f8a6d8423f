VALUES = [id(object()) % 1009 / 1009]
