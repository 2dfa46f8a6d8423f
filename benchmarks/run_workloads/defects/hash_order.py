VALUES = [ord(letter) - 96 for letter in set("abcdefgh")]
