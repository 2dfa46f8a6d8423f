# rules: cuda-only-call, hardcoded-device
from flash_attn import flash_attn_func  # expect: cuda-only-call

try:
    import apex
except ImportError:
    apex = None


def attend(x):
    return flash_attn_func(x.cuda(), x, x, apex)
