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
#else
#define INLINE static __inline
#define RARELY(condition) (condition)
#define PREFETCH(address)
#define UNROLLED
#endif

/* One copy for each generation of processor, chosen when the module loads. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#pragma GCC optimize("O3", "fp-contract=off")
#else
#define VECTORISED
#endif

#define STRIP 64   /* rows that are marked in one word, by loops that compile to vector code */
#define STAGE 2048 /* rows that take each step together, and stay in cache for the next */
#define SIGN 0x8000000000000000ULL
#define WHOLE 64 /* the shift of a range of one bin */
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

static uint8_t BYTES[256][8];   /* a byte for each bit */
static uint16_t PLACES[256][8]; /* where the set bits are */

INLINE void fetch_ahead(const uint64_t *strip) {
    for (int line = 0; line < STRIP; line += 8) PREFETCH(strip + 8 * STRIP + line);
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

/* Give each of a stage's scores its key and its bin. */
INLINE void locate_stage(const Grid grid, const uint64_t *scores, int n, uint64_t *__restrict keys,
                         uint32_t *__restrict bins) {
    uint16_t slots[STAGE], mixed[STAGE + 1];
    uint64_t within = (1ULL << grid.shift) - 1, n_mixed = 0;
    for (int i = 0; i < n; i++) {
        uint64_t key = keys[i] = key_of(scores[i], grid.kind);
        uint64_t slot = (key - grid.base) >> grid.shift;
        slots[i] = (uint16_t)(key < grid.base ? 0 : slot < grid.last_slot ? slot + 1 : grid.last_slot);
    }
    UNROLLED
    for (int i = 0; i < n; i++) {
        const Slot *slot = grid.slots + slots[i];
        bins[i] = slot->bin + (uint32_t)((keys[i] & within) >> slot->shift);
    }
    for (int start = 0; start < n; start += STRIP) {
        int end = n - start < STRIP ? n : start + STRIP, any = 0;
        for (int i = start; i < end; i++) any |= bins[i] > grid.n_bins;
        for (int i = start; any && i < end; i++)
            mixed[n_mixed] = (uint16_t)i, n_mixed += bins[i] > grid.n_bins;
    }
    for (uint64_t i = 0; i < n_mixed; i++)
        bins[mixed[i]] = searched(grid, keys[mixed[i]], slots[mixed[i]]);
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

/* List the rows whose keys lie from `first` to `first + span`, wrapping round, and return how
 * many. No branch depends on the scores. */
INLINE int list_between(const uint64_t *scores, int n, int kind, uint64_t first, uint64_t span,
                        uint16_t *__restrict listed) {
    uint64_t marks[STAGE / STRIP + 1];
    /* Floats need no keys where the span holds all of zero and below, or none of it. */
    int plain = kind != FLOATS || (first > SIGN && first + span >= SIGN) || span + 1 == 0;
    if (plain) mark(scores, n, UNSIGNED, kind == UNSIGNED ? first : first ^ SIGN, span, marks);
    else mark(scores, n, FLOATS, first, span, marks);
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

/* The next stage is fetched meanwhile, since this loop waits only for the cache. */
INLINE void add_rows(const Tally tally, const uint32_t *bins, const uint64_t *keys,
                     const uint8_t *sides, const double *weights, int n, const uint64_t *next) {
    for (int start = 0; start < n; start += 8) {
        PREFETCH(next + start);
        if (weights) PREFETCH(weights + STAGE + start);
        UNROLLED
        for (int i = start; i < start + 8; i++) {
            if (i == n) break;
            Bin *bin = tally.bins + bins[i];
            uint64_t key = keys[i], side = sides[i];
            bin->rows[side]++;
            if (RARELY(key < bin->low)) bin->low = key;
            if (RARELY(key > bin->high)) bin->high = key;
            if (!weights) continue;
            double weight = weights[i];
            tally.sums[bins[i]].mass[side] += weight;
            tally.sums[bins[i]].squares[side] += weight * tally.unit * (weight * tally.unit);
        }
    }
}

/* Returns how many rows lie in the window. If they fit, they are copied there after `kept`. */
INLINE int count_stage(const Grid grid, const Rows rows, const Tally tally, const Window window,
                       Py_ssize_t kept) {
    uint64_t gathered[STAGE], keys[STAGE];
    uint32_t bins[STAGE];
    uint16_t listed[STAGE + 8];
    uint8_t sides[STAGE];
    double weights[STAGE];
    Rows some = rows;
    /* Rows in the bulk need no more than counting, and rows beyond the grid need nothing. */
    uint64_t first = tally.bulk ? tally.bulk->high + 1 : grid.first;
    uint64_t span = tally.bulk ? tally.bulk->low - 1 - first : grid.span;
    int n = (int)rows.n;
    if (span + 1) {
        n = list_between(rows.scores, n, grid.kind, first, span, listed);
        for (int i = 0; i < n; i++)
            gathered[i] = rows.scores[listed[i]], sides[i] = rows.positive[listed[i]] != 0;
        for (int i = 0; rows.weights && i < n; i++) weights[i] = rows.weights[listed[i]];
        some.scores = gathered, some.weights = rows.weights ? weights : NULL;
    } else {
        for (int i = 0; i < n; i++) sides[i] = rows.positive[i] != 0;
    }
    if (tally.bulk && span + 1) {
        uint16_t positives = 0;
        for (int row = 0; row < rows.n; row++) positives += rows.positive[row] != 0;
        for (int i = 0; i < n; i++) positives -= sides[i];
        tally.bulk->rows[0] += rows.n - n - positives, tally.bulk->rows[1] += positives;
    }
    locate_stage(grid, some.scores, n, keys, bins);
    if (some.weights) add_rows(tally, bins, keys, sides, some.weights, n, rows.scores + STAGE);
    else add_rows(tally, bins, keys, sides, NULL, n, rows.scores + STAGE);
    n = window.width ? list_between(keys, n, UNSIGNED, window.first, window.width - 1, listed) : 0;
    for (int i = 0; kept + n <= window.room && i < n; i++) {
        window.scores[kept + i] = some.scores[listed[i]];
        window.positive[kept + i] = sides[listed[i]];
        if (some.weights) window.weights[kept + i] = some.weights[listed[i]];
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
    uint64_t gathered[STAGE], keys[STAGE];
    uint32_t bins[STAGE];
    uint16_t listed[STAGE + 8];
    Py_ssize_t found = 0;
    for (Py_ssize_t start = 0; start < n; start += STAGE) {
        int size = n - start < STAGE ? (int)(n - start) : STAGE;
        size = list_between(scores + start, size, grid.kind, grid.first, grid.span, listed);
        for (int i = 0; i < size; i++) gathered[i] = scores[start + listed[i]];
        locate_stage(grid, gathered, size, keys, bins);
        for (int i = 0; i < size; i++) {
            rows[found] = start + listed[i], found_bins[found] = bins[i];
            found += bins[i] < grid.n_bins;
        }
    }
    return found;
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
