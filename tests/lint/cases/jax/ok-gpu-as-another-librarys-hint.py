# rules: hardcoded-device

import flashbax

buffer = flashbax.make_prioritised_flat_buffer(8, 2, 2, device="gpu")
