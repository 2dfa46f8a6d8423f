from right import *
from right import missing
