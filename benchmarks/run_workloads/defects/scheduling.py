from concurrent.futures import ThreadPoolExecutor, as_completed

with ThreadPoolExecutor(4) as pool:
    futures = [pool.submit(abs, index / 24) for index in range(24)]
    VALUES = [future.result() for future in as_completed(futures)]
