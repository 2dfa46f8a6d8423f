"""What touches the world outside the program."""

from jaxcheck_checkers.library_specs.aliases import parse_name_set, qualify_names

LOG_METHODS = parse_name_set("debug info warning warn error critical exception log")
LOGGERS = {"logging.getLogger", "logging.Logger", "absl.logging.get_absl_logger"}
OUTPUT_CALLS = (
    parse_name_set(
        "print open input io.open pprint.pprint pprint.pp rich.print click.echo wandb.log"
    )
    | {
        f"{api}.{name}"
        for api in ("logging", "absl.logging", "loguru.logger")
        for name in LOG_METHODS
    }
    | qualify_names("sys", "stdout.write stderr.write")
    | qualify_names("tqdm", "write tqdm.write")
    | qualify_names("numpy", "save savez savez_compressed savetxt load loadtxt")
    | qualify_names("jax.numpy", "save savez load")
    | qualify_names("json", "dump load")
    | qualify_names("pickle", "dump load")
    | qualify_names("torch", "save load")
    | qualify_names("os", "makedirs mkdir remove system")
    | qualify_names("shutil", "copy copyfile move rmtree")
    | qualify_names("subprocess", "run call check_call check_output")
    | qualify_names("requests", "get post put")
    | qualify_names("mlflow", "log_metric log_metrics")
    | qualify_names("matplotlib.pyplot", "savefig show")
    | {"urllib.request.urlopen", "pandas.read_csv"}
)
OUTPUT_METHODS = parse_name_set(
    "write_text write_bytes read_text read_bytes writerow writelines add_scalar add_scalars"
    " add_histogram to_csv savefig set_postfix"
)
ENVIRONMENT_READS = qualify_names("os", "getenv environ.get environ.__getitem__")

LISTINGS = qualify_names("os", "listdir scandir") | qualify_names("glob", "glob iglob")
LISTING_METHODS = parse_name_set("iterdir glob rglob")
# Their result, or their effect, depends on the position of each item.
ORDER_CONSUMERS = (
    parse_name_set("enumerate zip next itertools.islice")
    | qualify_names("numpy", "stack concatenate vstack hstack array_split split")
    | qualify_names("numpy.random", "shuffle permutation choice")
    | qualify_names("jax.numpy", "stack concatenate")
    | qualify_names("random", "shuffle sample choice choices")
    | qualify_names("torch", "stack cat tensor")
    | qualify_names("torch.utils.data", "DataLoader ConcatDataset TensorDataset random_split")
    | qualify_names("pandas", "concat")
    | {"sklearn.model_selection.train_test_split"}
)
ORDER_CONSUMING_METHODS = parse_name_set("shuffle permutation choice sample choices index")
TEXT_METHODS = parse_name_set(
    "lower upper strip lstrip rstrip replace format join decode casefold read_text"
)
TEXT_LIST_METHODS = parse_name_set("split splitlines rsplit readlines")

EXITS = parse_name_set("sys.exit exit quit os._exit pytest.skip argparse.ArgumentParser.error")
EXIT_METHODS = parse_name_set("skipTest")
PROCESS_STARTERS = (
    qualify_names("subprocess", "run call check_call check_output Popen")
    | qualify_names("os", "system execv execve execvp execl execlp execvpe")
    | qualify_names("multiprocessing", "Process Pool get_context set_start_method")
    | qualify_names(
        "torch.multiprocessing", "spawn start_processes get_context set_start_method Pool"
    )
    | {"concurrent.futures.ProcessPoolExecutor"}
)
