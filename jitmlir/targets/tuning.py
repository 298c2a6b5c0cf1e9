"""The figures by which the passes judge what pays. These were measured on x86-64; a family may give others.

Limits that only bound compile time, or that decide accuracy, stay with their passes.
"""

from __future__ import annotations

from typing import NamedTuple


class Tuning(NamedTuple):
    # Memory. A cost is in vector additions.
    cache_line: int = 64
    round_trip_in_cache: int = 8  # the cost of storing a value and loading it again
    round_trip_in_memory: int = 32
    streams: int = 32  # that the hardware prefetches
    prefetch_bytes: int = 768  # how far ahead to ask
    l2s_to_prefetch: int = 4  # the size of an array for which that pays
    always_mapped: int = 32 << 20  # the C library maps fresh pages for a block this large
    largest_on_stack: int = 1024
    least_reuse: int = 8  # of a strided operand, for a dense copy to pay
    search_block: int = 4096  # the elements that `any` takes between looks at its result
    shortest_in_words: int = 256  # a shorter line of a mask is not worth turning into bits

    # Vectors
    shuffled_stride: int = 4  # elements this far apart are loaded together and shuffled
    masked_stride: int = 4  # and stored together through a mask
    longest_record: int = 16  # whose fields are loaded together
    horizontal_cost: int = 30  # of combining a vector's lanes
    loop_entry_cost: int = 4
    worth_skipping: int = 20  # the cost of an op to branch round, when its mask picks nothing

    # Threads, in cycles. Inside a loop the workers are still spinning, so far less work pays for them.
    worth_waking: int = 40_000
    worth_sharing: int = 6_000
    worth_the_gil: int = 200_000  # which each takes in turn, round a C loop that may raise
    # BLAS starts its own threads for a larger product than this. They spin long afterwards, so ours must
    # then win a core from them, and would still be spinning on it at the next product.
    serial_product: int = 64**3
    worth_contending: int = 600_000
    math_cycles: int = 25  # of one call
    falsely_shared: int = 1024  # the bytes of a row that iterations must span, not to fight over lines

    # Tiles
    tile_cycles: int = 20_000
    most_tiles: int = 128
    rows_per_partial: int = 16  # the fewest in a tile: for each partial result,
    rows_per_halo: int = 8  # for each row of halo,
    rows_per_panel: int = 48  # and for each pass over packed panels
    l2s_in_a_band: int = 4  # a larger band is gone from the cache before it is read again

    # Contractions
    rows_in_registers: int = 4  # two accumulators for each, with three or four registers left for operands
    rows_abreast: int = 6  # of a large matrix, to read at once,
    long_row: int = 4096  # if each has this many bytes
    rows_to_pack: int = 24  # packing pays from this many rows,
    terms_to_pack: int = 8  # terms
    columns_to_pack: int = 5  # and columns
    rows_for_strips: int = 16  # up to this many, reading a large matrix in strips beats BLAS, which copies it
    worth_blas: int = 8192  # multiplications
    thin: int = 4  # with a side this short, a product runs at the speed of memory whoever does it
    blas_peak_side: int = 90  # with no work to share tiles with, BLAS wins from this side on,
    blas_vector_size: int = 1 << 19  # and from this size if one side is a vector
    # Within these our packed kernel keeps up with BLAS: the fewest rows, the most terms and the most bytes.
    packing_limits: tuple[tuple[int, int, int], ...] = ((24, 512, 256 << 10), (192, 1024, 3 << 20))
