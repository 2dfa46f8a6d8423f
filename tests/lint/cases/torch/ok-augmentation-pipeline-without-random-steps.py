# rules: unseeded-generator
import albumentations


def build_preprocessor(size):
    return albumentations.Compose(
        [albumentations.SmallestMaxSize(size), albumentations.CenterCrop(size, size)]
    )
