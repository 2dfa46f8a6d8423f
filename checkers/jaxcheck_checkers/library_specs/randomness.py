"""What draws from each global stream, what seeds it, and what cannot be repeated."""

from jaxcheck_checkers.library_specs.aliases import parse_name_set, qualify_names

TORCH, NUMPY, PYTHON, TENSORFLOW = "torch", "numpy", "random", "tensorflow"
STREAMS = (TORCH, NUMPY, PYTHON, TENSORFLOW)
STREAM_TITLES = {TORCH: "torch's", NUMPY: "NumPy's", PYTHON: "Python's", TENSORFLOW: "TensorFlow's"}
SEED_CALLS = {
    TORCH: "torch.manual_seed",
    NUMPY: "np.random.seed",
    PYTHON: "random.seed",
    TENSORFLOW: "tf.random.set_seed",
}

NUMPY_METHODS = parse_name_set(
    "beta binomial bytes chisquare choice dirichlet exponential f gamma geometric gumbel"
    " hypergeometric laplace logistic lognormal logseries multinomial multivariate_normal"
    " negative_binomial noncentral_chisquare noncentral_f normal pareto permutation poisson power"
    " rand randint randn random random_integers random_sample ranf rayleigh sample shuffle"
    " standard_cauchy standard_exponential standard_gamma standard_normal standard_t triangular"
    " uniform vonmises wald weibull zipf"
)
PYTHON_METHODS = parse_name_set(
    "betavariate choice choices expovariate gammavariate gauss getrandbits lognormvariate"
    " normalvariate paretovariate randbytes randint random randrange sample shuffle triangular"
    " uniform vonmisesvariate weibullvariate"
)
GENERATOR_METHODS = NUMPY_METHODS | PYTHON_METHODS | {"integers", "permuted"}

EXPLICIT_DRAWS = {
    **{f"numpy.random.{name}": NUMPY for name in NUMPY_METHODS},
    **{f"random.{name}": PYTHON for name in PYTHON_METHODS},
    **dict.fromkeys(
        qualify_names(
            "torch",
            "rand rand_like randn randn_like randint randint_like randperm normal bernoulli"
            " multinomial poisson",
        ),
        TORCH,
    ),
}
TORCH_FILL_METHODS = parse_name_set(
    "uniform_ normal_ random_ bernoulli_ exponential_ cauchy_ geometric_ log_normal_"
)
TORCH_SAMPLE_METHODS = parse_name_set("multinomial bernoulli")

TORCH_INITIALIZERS = qualify_names(
    "torch.nn",
    "Linear Bilinear Conv1d Conv2d Conv3d ConvTranspose1d ConvTranspose2d ConvTranspose3d"
    " Embedding EmbeddingBag RNN LSTM GRU RNNCell LSTMCell GRUCell MultiheadAttention Transformer"
    " TransformerEncoderLayer TransformerDecoderLayer",
) | qualify_names(
    "torch.nn.init",
    "uniform_ normal_ trunc_normal_ xavier_uniform_ xavier_normal_ kaiming_uniform_"
    " kaiming_normal_ orthogonal_ sparse_",
)
DROPOUT_LAYERS = qualify_names("torch.nn", "Dropout Dropout1d Dropout2d Dropout3d AlphaDropout")
DROPOUT_FUNCTIONS = qualify_names("torch.nn.functional", "dropout dropout1d dropout2d dropout3d")
TORCH_IMPLICIT_DRAWS = {"torch.nn.functional.gumbel_softmax", "torch.utils.data.random_split"}
RANDOM_SAMPLERS = qualify_names(
    "torch.utils.data", "RandomSampler SubsetRandomSampler WeightedRandomSampler"
)
DATA_LOADER = "torch.utils.data.DataLoader"
DISTRIBUTED_SAMPLER = "torch.utils.data.DistributedSampler"

# They use NumPy's stream unless given `random_state`. The value is the default of `shuffle`.
SKLEARN_SHUFFLERS = {
    "sklearn.model_selection.train_test_split": True,
    "sklearn.model_selection.KFold": False,
    "sklearn.model_selection.StratifiedKFold": False,
    **dict.fromkeys(
        qualify_names(
            "sklearn.model_selection", "ShuffleSplit StratifiedShuffleSplit GroupShuffleSplit"
        )
        | qualify_names("sklearn.utils", "shuffle resample")
        | qualify_names(
            "sklearn.datasets", "make_classification make_regression make_blobs make_moons"
        )
        | qualify_names("sklearn.ensemble", "RandomForestClassifier RandomForestRegressor")
        | qualify_names("sklearn.ensemble", "ExtraTreesClassifier IsolationForest")
        | qualify_names(
            "sklearn.cluster", "KMeans MiniBatchKMeans SpectralClustering kmeans_plusplus"
        )
        | qualify_names("sklearn.neural_network", "MLPClassifier MLPRegressor")
        | qualify_names("sklearn.linear_model", "SGDClassifier SGDRegressor")
        | {"sklearn.mixture.GaussianMixture"},
        True,
    ),
}

SEEDING_HELPER = "<seeding helper>"  # one that a project names in its settings
SEEDERS: dict[str, tuple[str, ...]] = {
    SEEDING_HELPER: STREAMS,
    "torch.manual_seed": (TORCH,),
    "torch.default_generator.manual_seed": (TORCH,),
    "numpy.random.seed": (NUMPY,),
    "random.seed": (PYTHON,),
    "tensorflow.random.set_seed": (TENSORFLOW,),
    "keras.utils.set_random_seed": (NUMPY, PYTHON, TENSORFLOW),
    "stable_baselines3.common.utils.set_random_seed": (TORCH, NUMPY, PYTHON),
    "lightning.seed_everything": (TORCH, NUMPY, PYTHON),
    "transformers.set_seed": (TORCH, NUMPY, PYTHON),
    "transformers.enable_full_determinism": (TORCH, NUMPY, PYTHON),
    "accelerate.utils.set_seed": (TORCH, NUMPY, PYTHON),
}
# The second parameter of these makes the seed differ by rank, in workers or everywhere.
SEEDER_FLAGS = {
    "lightning.seed_everything": "workers",
    "accelerate.utils.set_seed": "device_specific",
}
# They seed from their arguments' `seed` in the constructor.
TRAINERS = qualify_names("transformers", "Trainer Seq2SeqTrainer") | qualify_names(
    "trl", "SFTTrainer DPOTrainer GRPOTrainer"
)
STATE_RESTORERS = {
    "torch.set_rng_state": TORCH,
    "numpy.random.set_state": NUMPY,
    "random.setstate": PYTHON,
}
STATE_SAVERS = qualify_names("torch", "get_rng_state cuda.get_rng_state cuda.get_rng_state_all") | {
    "numpy.random.get_state",
    "random.getstate",
}
DEVICE_SEEDERS = qualify_names("torch", "cuda.manual_seed cuda.manual_seed_all mps.manual_seed")

# With no seed these take one from the operating system.
BIT_GENERATORS = qualify_names("numpy.random", "PCG64 PCG64DXSM MT19937 Philox SFC64 SeedSequence")
GENERATORS = qualify_names("numpy.random", "default_rng RandomState Generator") | {"random.Random"}
ENVIRONMENT_PREFIX = "gymnasium."
ENVIRONMENT_MAKERS = qualify_names(
    "gymnasium", "make make_vec vector.SyncVectorEnv vector.AsyncVectorEnv"
)

CLOCKS = (
    qualify_names(
        "time",
        "time time_ns monotonic monotonic_ns perf_counter perf_counter_ns process_time"
        " process_time_ns",
    )
    | qualify_names("datetime", "datetime.now datetime.utcnow datetime.today date.today")
    | {"timeit.default_timer"}
)
ENTROPY_SOURCES = {
    **dict.fromkeys(CLOCKS, "the clock"),
    **dict.fromkeys(qualify_names("os", "getpid getppid"), "the process id"),
    **dict.fromkeys(
        qualify_names("os", "urandom")
        | qualify_names("uuid", "uuid1 uuid4")
        | qualify_names("secrets", "randbits randbelow token_bytes token_hex")
        | qualify_names("torch", "seed")
        | qualify_names("random", "SystemRandom"),
        "the operating system's entropy",
    ),
    "id": "a memory address",
}

STRING_HASH = "the hash of a string"
KEY_MAKER = "jax.random.key"
# Every other function of `jax.random` draws from the key that it is given.
KEY_NON_DRAWS = qualify_names(
    "jax.random", "key split fold_in clone key_data key_impl wrap_key_data"
)


WORKER_INFO = "torch.utils.data.get_worker_info"
RANK_QUERIES = {
    "torch.distributed.get_rank",
    "jax.process_index",
    "jax.host_id",
    "horovod.torch.rank",
}
STATE_DICT = "<state_dict>"  # what that method returns

# With no `seed`, these draw from TensorFlow's stream.
TENSORFLOW_DRAWS = qualify_names(
    "tensorflow.random", "uniform normal truncated_normal shuffle categorical"
) | qualify_names(
    "tensorflow.image",
    "random_crop random_flip_left_right random_flip_up_down random_brightness random_contrast",
)
TENSORFLOW_DATASET = "tensorflow.data.Dataset"
TENSORFLOW_DATASET_METHODS = parse_name_set(
    "shuffle batch padded_batch unbatch map filter flat_map interleave repeat take skip shard"
    " cache prefetch"
    " with_options enumerate range from_tensor_slices from_tensors from_generator zip"
)
# Keras 3 takes the default seed of each initializer from Python's stream.
KERAS_RANDOM_LAYERS = qualify_names(
    "keras.layers", "Dense Conv1D Conv2D Conv3D Embedding LSTM GRU MultiHeadAttention Dropout"
)
# `shuffle` and `train_test_split` take their default seed from NumPy's stream.
HUGGING_FACE_DATASET = "datasets.Dataset"
HUGGING_FACE_DATASET_METHODS = parse_name_set(
    "shuffle train_test_split map filter select shard sort with_format with_transform"
    " remove_columns"
    " rename_column cast_column from_dict from_list from_pandas"
)
# Each has a generator of its own, which no global seed reaches.
AUGMENTATION_PIPELINE = "albumentations.Compose"
FIXED_AUGMENTATIONS = qualify_names(
    "albumentations",
    "Resize SmallestMaxSize LongestMaxSize CenterCrop Normalize ToFloat pytorch.ToTensorV2",
)
STABLE_BASELINES_ALGORITHMS = qualify_names("stable_baselines3", "A2C DDPG DQN PPO SAC TD3")
SCHEDULERS = qualify_names(
    "torch.optim.lr_scheduler",
    "LambdaLR StepLR MultiStepLR LinearLR PolynomialLR CosineAnnealingLR"
    " CosineAnnealingWarmRestarts"
    " ReduceLROnPlateau CyclicLR OneCycleLR SequentialLR",
) | qualify_names(
    "transformers", "get_scheduler get_linear_schedule_with_warmup get_cosine_schedule_with_warmup"
)
# What training changes, and a checkpoint must therefore hold: its kind, and the changing method.
TRAINING_STATE = {
    **dict.fromkeys(SCHEDULERS, ("scheduler", "step")),
    **dict.fromkeys(
        qualify_names("torch", "amp.GradScaler cuda.amp.GradScaler"), ("scaler", "update")
    ),
    "torch.optim.swa_utils.AveragedModel": ("average", "update_parameters"),
}


SEED_CONSUMERS = {
    *SEEDERS,
    *DEVICE_SEEDERS,
    *GENERATORS,
    *BIT_GENERATORS,
    KEY_MAKER,
    "flax.nnx.Rngs",
    "haiku.PRNGSequence",
}
