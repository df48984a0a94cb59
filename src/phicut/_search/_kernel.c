/* The inner loops of a pass. counting.py holds their NumPy twins, which give the same
 * results, and grid.py explains the tables. All run without the GIL. */
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <stdint.h>
#include <string.h>

#if defined(__GNUC__)
#define INLINE static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(condition, 0)
#define PREFETCH(address) __builtin_prefetch(address)
#define UNROLLED _Pragma("GCC unroll 8")
#define NOT_VECTORISED __asm__("")
#else
#define INLINE static __inline
#define RARELY(condition) (condition)
#define PREFETCH(address)
#define UNROLLED
#define NOT_VECTORISED
#endif

/* One copy for each generation of processor, chosen when the module loads. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#pragma GCC optimize("O3", "fp-contract=off")
#else
#define VECTORISED
#endif

#define STRIP 64   /* rows that are marked in one word, by loops that compile to vector code */
#define STAGE 256  /* rows that take each step together, and stay in cache for the next */
#define AHEAD 1024 /* rows between the one that is read and the one that is fetched */
#define SIGN 0x8000000000000000ULL
#define WHOLE 64 /* the shift of a range of one bin */
#define POWER_OF_TWO(exponent) ((int64_t)(1023 + (exponent)) << 52) /* the bits of that float */
enum { FLOATS, SIGNED, UNSIGNED };

typedef struct { uint64_t low, high, shift, bias; } Range;
typedef struct { uint32_t bin, shift; } Slot;
typedef struct { uint64_t rows[2], low, high; } Bin;
typedef struct { double mass[2], squares[2]; } Sums;
typedef struct {
    const Range *ranges;
    const Slot *slots;
    const uint32_t *firsts; /* of each slot, the first range that can hold its keys */
    uint64_t first, span, base, shift, last_slot;
    uint32_t n_bins; /* which also stands for no bin, as one more stands for a mixed slot */
    int kind;
} Grid;
typedef struct {
    const uint64_t *scores;
    const uint8_t *positive;
    const double *weights;
    Py_ssize_t n;
} Rows;
typedef struct {
    Bin *bins, *bulk; /* the bulk's least and greatest key are known beforehand */
    Sums *sums;
    double unit;
} Tally;
typedef struct {
    uint64_t first, width, *scores;
    uint8_t *positive;
    double *weights;
    Py_ssize_t room;
} Window;
typedef struct {
    uint64_t keys[STAGE];
    uint32_t bins[STAGE];
    uint16_t rows[STAGE + 8];
} Placed;

static uint8_t BYTES[256][8];   /* a byte for each bit */
static uint16_t PLACES[256][8]; /* where the set bits are */

INLINE void fetch_ahead(const uint64_t *strip) {
    for (int line = 0; line < STRIP; line += 8) PREFETCH(strip + AHEAD + line);
}

INLINE void fetch_labels_ahead(const uint8_t *stage) {
    for (int line = 0; line < STAGE; line += 64) PREFETCH(stage + AHEAD + line);
}

INLINE uint64_t key_of(uint64_t bits, int kind) {
    if (kind == FLOATS) return bits & SIGN ? SIGN - (bits ^ SIGN) : bits ^ SIGN;
    return kind == SIGNED ? bits ^ SIGN : bits;
}

/* The bin of a key in a slot that several ranges share. No branch depends on the key. */
INLINE uint32_t searched(const Grid grid, uint64_t key, uint16_t slot) {
    const Range *range = grid.ranges + grid.firsts[slot];
    for (uint64_t left = grid.firsts[slot + 1] - grid.firsts[slot] + 1; left > 1; left -= left / 2)
        range += left / 2 & (0 - (uint64_t)(key > range[left / 2 - 1].high));
    uint64_t bin = (range->shift == WHOLE ? 0 : key >> range->shift) + range->bias;
    return key - range->low <= range->high - range->low ? (uint32_t)bin : grid.n_bins;
}

/* In each byte, how many bits are set in it and in those below. */
INLINE uint64_t running_totals(uint64_t bits) {
    bits -= bits >> 1 & 0x5555555555555555ULL;
    bits = (bits & 0x3333333333333333ULL) + (bits >> 2 & 0x3333333333333333ULL);
    return ((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL;
}

INLINE void mark(const uint64_t *scores, int n, int kind, uint64_t first, uint64_t span,
                 uint64_t *marks) {
    for (; n >= STRIP; n -= STRIP, scores += STRIP) {
        uint64_t inside = 0;
        fetch_ahead(scores);
        for (uint64_t row = 0; row < STRIP; row++)
            inside |= (uint64_t)(key_of(scores[row], kind) - first <= span) << row;
        *marks++ = inside;
    }
    for (*marks = 0; n--;) *marks |= (uint64_t)(key_of(scores[n], kind) - first <= span) << n;
}

/* List the rows that are marked, and return how many. No branch depends on the marks. */
INLINE int list_marked(const uint64_t *marks, int n, uint16_t *__restrict listed) {
    int found = 0;
    for (int start = 0; start < n; start += STRIP) {
        uint64_t bits = marks[start / STRIP], totals = running_totals(bits);
        UNROLLED
        for (int at = 0; at < STRIP; at += 8) {
            uint16_t eight[8];
            for (int i = 0; i < 8; i++) eight[i] = PLACES[bits >> at & 255][i] + start + at;
            memcpy(listed + found + (totals << 8 >> at & 255), eight, sizeof eight);
        }
        found += totals >> 56;
    }
    return found;
}

/* List the rows whose keys lie from `first` to `first + span`, wrapping round. */
INLINE int list_between(const uint64_t *scores, int n, int kind, uint64_t first, uint64_t span,
                        uint16_t *__restrict listed) {
    uint64_t marks[STAGE / STRIP + 1];
    /* Floats need no keys where the span holds all of zero and below, or none of it. */
    int plain = kind != FLOATS || (first > SIGN && first + span >= SIGN) || span + 1 == 0;
    if (plain) mark(scores, n, UNSIGNED, kind == UNSIGNED ? first : first ^ SIGN, span, marks);
    else mark(scores, n, FLOATS, first, span, marks);
    return list_marked(marks, n, listed);
}

/* List the rows whose bins lie from `first` to `first + span`. */
INLINE int list_bins(const uint32_t *bins, int n, uint32_t first, uint32_t span,
                     uint16_t *__restrict listed) {
    uint64_t marks[STAGE / STRIP + 1] = {0};
    int start = 0;
    for (; start + STRIP <= n; start += STRIP) {
        uint32_t halves[2] = {0, 0};
        for (int half = 0; half < 2; half++)
            for (uint32_t row = 0; row < 32; row++)
                halves[half] |= (uint32_t)(bins[start + 32 * half + row] - first <= span) << row;
        marks[start / STRIP] = halves[0] | (uint64_t)halves[1] << 32;
    }
    for (int row = start; row < n; row++)
        marks[start / STRIP] |= (uint64_t)(bins[row] - first <= span) << (row - start);
    return list_marked(marks, n, listed);
}

/* Give each score its key and its bin, and return whether all of them have a bin. */
INLINE int find_bins(const Grid grid, const uint64_t *scores, int n, uint64_t *__restrict keys,
                     uint32_t *__restrict bins) {
    uint16_t slots[STAGE], mixed[STAGE + 8];
    Slot met[STAGE];
    uint64_t within = (1ULL << grid.shift) - 1;
    uint32_t most = 0;
    for (int i = 0; i < n; i++) {
        uint64_t key = keys[i] = key_of(scores[i], grid.kind);
        uint64_t slot = (key - grid.base) >> grid.shift;
        slots[i] = (uint16_t)(key < grid.base ? 0 : slot < grid.last_slot ? slot + 1 : grid.last_slot);
    }
    UNROLLED
    for (int i = 0; i < n; i++) {
        memcpy(met + i, grid.slots + slots[i], sizeof *met);
        NOT_VECTORISED; /* a gather is slower than plain loads */
    }
    for (int i = 0; i < n; i++)
        bins[i] = met[i].bin + (uint32_t)((keys[i] & within) >> met[i].shift);
    for (int i = 0; i < n; i++) most = bins[i] > most ? bins[i] : most;
    if (most <= grid.n_bins) return most < grid.n_bins;
    for (int i = list_bins(bins, n, grid.n_bins + 1, 0, mixed); i--;)
        bins[mixed[i]] = searched(grid, keys[mixed[i]], slots[mixed[i]]);
    most = 0;
    for (int i = 0; i < n; i++) most = bins[i] > most ? bins[i] : most;
    return most < grid.n_bins;
}

/* Of a stage's rows, find those that have a bin and lie from `first` to `first + span`. */
INLINE int place(const Grid grid, const uint64_t *scores, int n, uint64_t first, uint64_t span,
                 Placed *placed) {
    uint64_t gathered[STAGE];
    uint16_t binned[STAGE + 8];
    if (span + 1) {
        n = list_between(scores, n, grid.kind, first, span, placed->rows);
        for (int i = 0; i < n; i++) gathered[i] = scores[placed->rows[i]];
        scores = gathered;
    } else {
        for (int i = 0; i < n; i++) placed->rows[i] = (uint16_t)i;
    }
    if (find_bins(grid, scores, n, placed->keys, placed->bins)) return n;
    n = list_bins(placed->bins, n, 0, grid.n_bins - 1, binned);
    for (int i = 0; i < n; i++) {
        placed->keys[i] = placed->keys[binned[i]], placed->bins[i] = placed->bins[binned[i]];
        placed->rows[i] = placed->rows[binned[i]];
    }
    return n;
}

INLINE void add_row(const Tally tally, const uint32_t *bins, const uint64_t *keys,
                    const uint8_t *sides, const double *weights, Py_ssize_t i) {
    Bin *bin = tally.bins + bins[i];
    uint64_t key = keys[i], side = sides[i];
    bin->rows[side]++;
    if (RARELY(key < bin->low)) bin->low = key;
    if (RARELY(key > bin->high)) bin->high = key;
    if (!weights) return;
    double weight = weights[i];
    tally.sums[bins[i]].mass[side] += weight;
    tally.sums[bins[i]].squares[side] += weight * tally.unit * (weight * tally.unit);
}

/* A later stage is fetched meanwhile, since this loop waits only for the cache. */
INLINE void add_rows(const Tally tally, const uint32_t *bins, const uint64_t *keys,
                     const uint8_t *sides, const double *weights, int n, const uint64_t *next) {
    Py_ssize_t start = 0;
    for (; start + 8 <= n; start += 8) {
        PREFETCH(next + start);
        if (weights) PREFETCH(weights + AHEAD + start);
        UNROLLED
        for (int i = 0; i < 8; i++) add_row(tally, bins, keys, sides, weights, start + i);
    }
    for (; start < n; start++) add_row(tally, bins, keys, sides, weights, start);
}

/* Returns how many rows lie in the window. If they fit, they are copied there after `kept`. */
INLINE int count_stage(const Grid grid, const Rows rows, const Tally tally, const Window window,
                       Py_ssize_t kept) {
    Placed placed;
    uint16_t listed[STAGE + 8];
    uint8_t sides[STAGE];
    double gathered[STAGE];
    const double *weights = rows.weights;
    fetch_labels_ahead(rows.positive);
    /* Rows in the bulk need no more than counting, and rows beyond the grid need nothing. */
    uint64_t first = tally.bulk ? tally.bulk->high + 1 : grid.first;
    uint64_t span = tally.bulk ? tally.bulk->low - 1 - first : grid.span;
    int n = place(grid, rows.scores, (int)rows.n, first, span, &placed);
    if (n == rows.n) {
        for (int i = 0; i < n; i++) sides[i] = rows.positive[i] != 0;
    } else {
        for (int i = 0; i < n; i++) sides[i] = rows.positive[placed.rows[i]] != 0;
        for (int i = 0; weights && i < n; i++) gathered[i] = weights[placed.rows[i]];
        weights = weights ? gathered : NULL;
    }
    if (tally.bulk && n < rows.n) {
        uint16_t positives = 0;
        for (int row = 0; row < rows.n; row++) positives += rows.positive[row] != 0;
        for (int i = 0; i < n; i++) positives -= sides[i];
        tally.bulk->rows[0] += rows.n - n - positives, tally.bulk->rows[1] += positives;
    }
    if (weights) add_rows(tally, placed.bins, placed.keys, sides, weights, n, rows.scores + AHEAD);
    else add_rows(tally, placed.bins, placed.keys, sides, NULL, n, rows.scores + AHEAD);
    if (!window.width) return 0;
    n = list_between(placed.keys, n, UNSIGNED, window.first, window.width - 1, listed);
    for (int i = 0; kept + n <= window.room && i < n; i++) {
        window.scores[kept + i] = rows.scores[placed.rows[listed[i]]];
        window.positive[kept + i] = sides[listed[i]];
        if (weights) window.weights[kept + i] = weights[listed[i]];
    }
    return n;
}

VECTORISED static Py_ssize_t count_rows(const Grid grid, const Rows rows, const Tally tally,
                                        const Window window) {
    Py_ssize_t found = 0;
    for (Py_ssize_t start = 0; start < rows.n; start += STAGE) {
        Rows stage = {rows.scores + start, rows.positive + start,
                      rows.weights ? rows.weights + start : NULL,
                      rows.n - start < STAGE ? rows.n - start : STAGE};
        found += count_stage(grid, stage, tally, window, found);
    }
    return found;
}

/* List the rows that have a bin, and those bins. */
VECTORISED static Py_ssize_t locate_rows(const Grid grid, const uint64_t *scores, Py_ssize_t n,
                                         Py_ssize_t *rows, Py_ssize_t *found_bins) {
    Placed placed;
    Py_ssize_t found = 0;
    for (Py_ssize_t start = 0; start < n; start += STAGE) {
        int size = n - start < STAGE ? (int)(n - start) : STAGE;
        size = place(grid, scores + start, size, grid.first, grid.span, &placed);
        for (int i = 0; i < size; i++)
            rows[found + i] = start + placed.rows[i], found_bins[found + i] = placed.bins[i];
        found += size;
    }
    return found;
}

INLINE int64_t bits_of(double value) {
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINE int64_t clipped(int64_t value, int64_t least, int64_t most) {
    value = value < least ? least : value;
    return value > most ? most : value;
}

INLINE int64_t from_zero(int64_t magnitude, int64_t shift) {
    const int64_t least = POWER_OF_TWO(-64), most = POWER_OF_TWO(32);
    return ((clipped(magnitude, least, most) - least) >> shift) + (magnitude >> (shift + 8));
}

/* A score's bin in the grid of fixed_grid.py, counted from that of zero. */
INLINE int64_t fixed_bin(double score, int64_t shift) {
    const int64_t nearest = POWER_OF_TWO(-54), half = POWER_OF_TWO(-1);
    int64_t away = from_zero(bits_of(score) & INT64_MAX, shift);
    int64_t toward_one = (half - clipped(bits_of(1 - score), nearest, half)) >> shift;
    return (away + toward_one) ^ -(int64_t)(score < 0);
}

/* NaN, and a row whose side is above 1, go to the `spare` bin. Scores are float32 if `narrow`. */
VECTORISED static void count_fixed_rows(const Rows rows, int narrow, const Tally tally,
                                        int64_t shift, uint32_t spare, uint32_t *found) {
    const int64_t zero = from_zero(POWER_OF_TWO(1024), shift) + 1;
    double widened[STAGE];
    uint64_t keys[STAGE];
    uint32_t bins[STAGE];
    uint8_t sides[STAGE];
    for (Py_ssize_t start = 0; start < rows.n; start += STAGE) {
        int n = rows.n - start < STAGE ? (int)(rows.n - start) : STAGE;
        const uint8_t *given = rows.positive + start;
        const float *floats = (const float *)rows.scores + start;
        const double *scores = narrow ? widened : (const double *)rows.scores + start;
        const uint64_t *next = rows.scores + (start + AHEAD) / (narrow ? 2 : 1);
        fetch_labels_ahead(given);
        for (int i = 0; narrow && i < n; i++) widened[i] = floats[i];
        for (int i = 0; i < n; i++) {
            keys[i] = key_of((uint64_t)bits_of(scores[i]), FLOATS);
            int64_t if_nan = -(int64_t)((bits_of(scores[i]) & INT64_MAX) > POWER_OF_TWO(1024));
            bins[i] = (uint32_t)(((zero + fixed_bin(scores[i], shift)) & ~if_nan) | (spare & if_nan));
        }
        for (int i = 0; i < n; i++) bins[i] = given[i] > 1 ? spare : bins[i], sides[i] = given[i] & 1;
        if (rows.weights) add_rows(tally, bins, keys, sides, rows.weights + start, n, next);
        else add_rows(tally, bins, keys, sides, NULL, n, next);
        if (found) memcpy(found + start, bins, n * sizeof *bins);
    }
}

VECTORISED static void match_rows(const uint64_t *__restrict labels, Py_ssize_t n, uint64_t one,
                                  uint64_t other, uint8_t *__restrict is_one, uint64_t *found) {
    uint64_t ones = 0, others = 0;
    Py_ssize_t start = 0;
    for (; start + STRIP <= n; start += STRIP) {
        uint64_t marks = 0, rest = 0;
        fetch_ahead(labels + start);
        for (uint64_t row = 0; row < STRIP; row++) {
            marks |= (uint64_t)(labels[start + row] == one) << row;
            rest += labels[start + row] == other;
        }
        for (int at = 0; at < STRIP; at += 8) memcpy(is_one + start + at, BYTES[marks >> at & 255], 8);
        ones += running_totals(marks) >> 56, others += rest;
    }
    for (; start < n; start++) {
        ones += is_one[start] = labels[start] == one;
        others += labels[start] == other;
    }
    found[0] = ones, found[1] = others;
}

static void release(Py_buffer *buffers, int n) {
    while (n--) PyBuffer_Release(buffers + n);
}

enum { RANGES, SLOTS, FIRSTS, SCORES }; /* the buffers that come first */

static Grid grid_of(const Py_buffer *in, uint64_t base, int shift, int n_bins, int kind) {
    const Range *all = in[RANGES].buf;
    uint64_t first = all[0].low, last = all[in[RANGES].len / sizeof(Range) - 1].high;
    Grid grid = {all,  in[SLOTS].buf, in[FIRSTS].buf, first, last - first,
                 base, shift, in[SLOTS].len / sizeof(Slot) - 1, n_bins, kind};
    return grid;
}

static PyObject *count(PyObject *self, PyObject *args) {
    enum { POSITIVE = SCORES + 1, WEIGHTS, BINS, SUMS, KEPT, ALL = KEPT + 3 };
    Py_buffer in[ALL];
    unsigned long long base, first, width;
    int shift, n_bins, kind;
    double unit;
    Py_ssize_t bulk, found;
    if (!PyArg_ParseTuple(args, "y*y*y*Kiiiy*y*y*dnw*w*KKw*w*w*", in + RANGES, in + SLOTS,
                          in + FIRSTS, &base, &shift, &n_bins, &kind, in + SCORES, in + POSITIVE,
                          in + WEIGHTS, &unit, &bulk, in + BINS, in + SUMS, &first, &width,
                          in + KEPT, in + KEPT + 1, in + KEPT + 2))
        return NULL;
    Rows rows = {in[SCORES].buf, in[POSITIVE].buf, in[WEIGHTS].len ? in[WEIGHTS].buf : NULL,
                 in[SCORES].len / 8};
    Bin *bins = in[BINS].buf, *unweighted_bulk = bulk < 0 || rows.weights ? NULL : bins + bulk;
    Tally tally = {bins, unweighted_bulk, in[SUMS].buf, unit};
    Window window = {first, width, in[KEPT].buf, in[KEPT + 1].buf, in[KEPT + 2].buf, in[KEPT].len / 8};
    Py_BEGIN_ALLOW_THREADS
    found = count_rows(grid_of(in, base, shift, n_bins, kind), rows, tally, window);
    Py_END_ALLOW_THREADS
    release(in, ALL);
    return PyLong_FromSsize_t(found);
}

static PyObject *locate(PyObject *self, PyObject *args) {
    enum { ROWS = SCORES + 1, BINS, ALL };
    Py_buffer in[ALL];
    unsigned long long base;
    int shift, n_bins, kind;
    Py_ssize_t found;
    if (!PyArg_ParseTuple(args, "y*y*y*Kiiiy*w*w*", in + RANGES, in + SLOTS, in + FIRSTS, &base,
                          &shift, &n_bins, &kind, in + SCORES, in + ROWS, in + BINS))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    found = locate_rows(grid_of(in, base, shift, n_bins, kind), in[SCORES].buf, in[SCORES].len / 8,
                        in[ROWS].buf, in[BINS].buf);
    Py_END_ALLOW_THREADS
    release(in, ALL);
    return PyLong_FromSsize_t(found);
}

static PyObject *count_fixed(PyObject *self, PyObject *args) {
    enum { FLOATS_IN, SIDES, WEIGHTS, FOUND, BINS, SUMS, ALL };
    Py_buffer in[ALL];
    int bits;
    if (!PyArg_ParseTuple(args, "y*y*y*w*w*w*i", in + FLOATS_IN, in + SIDES, in + WEIGHTS, in + FOUND,
                          in + BINS, in + SUMS, &bits))
        return NULL;
    Rows rows = {in[FLOATS_IN].buf, in[SIDES].buf, in[WEIGHTS].len ? in[WEIGHTS].buf : NULL,
                 in[SIDES].len};
    Tally tally = {.bins = in[BINS].buf, .sums = in[SUMS].buf, .unit = 1};
    uint32_t spare = (uint32_t)(in[BINS].len / sizeof(Bin) - 1);
    Py_BEGIN_ALLOW_THREADS
    count_fixed_rows(rows, in[FLOATS_IN].len == 4 * rows.n, tally, 52 - bits, spare,
                     in[FOUND].len ? in[FOUND].buf : NULL);
    Py_END_ALLOW_THREADS
    release(in, ALL);
    Py_RETURN_NONE;
}

static PyObject *match(PyObject *self, PyObject *args) {
    enum { LABELS, IS_ONE, ALL };
    Py_buffer in[ALL];
    unsigned long long one, other;
    uint64_t found[2];
    if (!PyArg_ParseTuple(args, "y*KKw*", in + LABELS, &one, &other, in + IS_ONE)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    match_rows(in[LABELS].buf, in[LABELS].len / 8, one, other, in[IS_ONE].buf, found);
    Py_END_ALLOW_THREADS
    release(in, ALL);
    return Py_BuildValue("nn", (Py_ssize_t)found[0], (Py_ssize_t)found[1]);
}

static PyMethodDef methods[] = {
    {"count", count, METH_VARARGS, "Add rows to their bins; keep and count those in the window."},
    {"count_fixed", count_fixed, METH_VARARGS, "Add rows to their bins in the fixed grid."},
    {"locate", locate, METH_VARARGS, "List the rows in the ranges, and their bins; return how many."},
    {"match", match, METH_VARARGS, "Mark the rows of one label; count it and another."},
    {NULL, NULL, 0, NULL},
};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_kernel", NULL, 0, methods};

PyMODINIT_FUNC PyInit__kernel(void) {
    for (int byte = 0; byte < 256; byte++)
        for (int bit = 0, found = 0; bit < 8; bit++)
            if ((BYTES[byte][bit] = byte >> bit & 1)) PLACES[byte][found++] = bit;
    return PyModuleDef_Init(&module);
}
