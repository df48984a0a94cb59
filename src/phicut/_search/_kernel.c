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
#define lowest_bit __builtin_ctzll
#else
#define INLINE static inline
#define RARELY(condition) (condition)
#define PREFETCH(address)
INLINE int lowest_bit(uint64_t bits) {
    int at = 0;
    while (!(bits >> at & 1)) at++;
    return at;
}
#endif

/* One copy for each generation of processor, chosen when the module loads. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#pragma GCC optimize("O3", "fp-contract=off")
#else
#define VECTORISED
#endif

/* Rows go a strip at a time, one bit each, through loops that compile to vector code. */
#define STRIP 64
#define SIGN 0x8000000000000000ULL
enum { FLOATS, SIGNED, UNSIGNED };

typedef struct { uint64_t low, high, shift, offset; } Range;
typedef struct { uint64_t rows[2], low, high; } Bin;
typedef struct { double mass[2], squares[2]; } Sums;
typedef struct {
    const Range *ranges;
    const int32_t *guide;
    uint64_t first, span, base, shift, last_slot;
    int kind;
} Grid;
typedef struct {
    const uint64_t *scores;
    const uint8_t *positive;
    const double *weights;
    double unit;
    Py_ssize_t n;
} Rows;

static Grid grid_of(const Py_buffer *ranges, const Py_buffer *guide, uint64_t base, int shift,
                    int kind) {
    const Range *all = ranges->buf;
    uint64_t first = all[0].low, last = all[ranges->len / sizeof(Range) - 1].high;
    Grid grid = {all, guide->buf, first, last - first, base, shift, guide->len / 4 - 2, kind};
    return grid;
}

INLINE void fetch_ahead(const uint64_t *strip) {
    for (int line = 0; line < STRIP; line += 8) PREFETCH(strip + 8 * STRIP + line);
}

INLINE uint64_t key_of(uint64_t bits, int kind) {
    if (kind == FLOATS) return bits & SIGN ? SIGN - (bits ^ SIGN) : bits ^ SIGN;
    return kind == SIGNED ? bits ^ SIGN : bits;
}

/* Make a strip's keys. Returns the rows that lie between the grid's first key and its last. */
INLINE uint64_t keys_of(const Grid grid, const uint64_t *scores, uint64_t n, uint64_t *keys) {
    uint64_t inside = 0;
    fetch_ahead(scores);
    for (uint64_t row = 0; row < n; row++) {
        keys[row] = key_of(scores[row], grid.kind);
        inside |= (uint64_t)(keys[row] - grid.first <= grid.span) << row;
    }
    return inside;
}

/* The range that holds such a key, or NULL. */
INLINE const Range *find(const Grid grid, uint64_t key) {
    uint64_t slot = RARELY(key < grid.base) ? 0 : ((key - grid.base) >> grid.shift) + 1;
    if (RARELY(slot > grid.last_slot)) slot = grid.last_slot;
    int32_t at = grid.guide[slot];
    if (RARELY(key > grid.ranges[at].high)) {
        int32_t end = grid.guide[slot + 1];
        while (at < end) {
            int32_t middle = at + (end - at) / 2;
            if (key > grid.ranges[middle].high) at = middle + 1; else end = middle;
        }
    }
    return key < grid.ranges[at].low ? NULL : grid.ranges + at;
}

INLINE void add_row(const Grid grid, const Rows rows, Py_ssize_t row, uint64_t key, Bin *bins,
                    Sums *sums) {
    const Range *range = find(grid, key);
    if (!range) return;
    uint64_t index = range->offset + ((key - range->low) >> range->shift);
    int side = rows.positive[row] != 0;
    bins[index].rows[side]++;
    bins[index].low = key < bins[index].low ? key : bins[index].low;
    bins[index].high = key > bins[index].high ? key : bins[index].high;
    if (rows.weights) {
        double scaled = rows.weights[row] * rows.unit;
        sums[index].mass[side] += rows.weights[row];
        sums[index].squares[side] += scaled * scaled;
    }
}

INLINE void count_each(const Grid grid, const Rows rows, Py_ssize_t start, Bin *bins, Sums *sums) {
    uint64_t keys[STRIP];
    for (; start < rows.n; start += STRIP) {
        uint64_t size = rows.n - start < STRIP ? rows.n - start : STRIP;
        for (uint64_t left = keys_of(grid, rows.scores + start, size, keys); left; left &= left - 1)
            add_row(grid, rows, start + lowest_bit(left), keys[lowest_bit(left)], bins, sums);
    }
}

INLINE uint64_t count_bits(uint64_t bits) {
    bits -= bits >> 1 & 0x5555555555555555ULL;
    bits = (bits & 0x3333333333333333ULL) + (bits >> 2 & 0x3333333333333333ULL);
    return ((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL >> 56;
}

/* A bit for each of a strip's true bytes. */
INLINE uint64_t bits_of(const uint8_t *flags) {
    uint64_t bits = 0;
    for (int at = 0; at < STRIP; at += 8) {
        uint64_t eight = 0;
        for (int byte = 0; byte < 8; byte++) eight |= (uint64_t)flags[at + byte] << 8 * byte;
        bits |= eight * 0x0102040810204080ULL >> 56 << at;
    }
    return bits;
}

/* Most rows lie between two keys already seen in the bulk's one bin, and need only be counted. */
INLINE Py_ssize_t count_around(const Grid grid, const Rows rows, Bin *bulk, Bin *bins) {
    Py_ssize_t start = 0;
    for (; start + STRIP <= rows.n; start += STRIP) {
        uint64_t keys[STRIP];
        Grid seen = grid;
        seen.first = bulk->low, seen.span = bulk->high - bulk->low;
        uint64_t within = keys_of(seen, rows.scores + start, STRIP, keys);
        if (RARELY(bulk->low > bulk->high)) within = 0;
        uint64_t positive = bits_of(rows.positive + start);
        bulk->rows[0] += count_bits(within & ~positive);
        bulk->rows[1] += count_bits(within & positive);
        for (uint64_t left = ~within; left; left &= left - 1)
            add_row(grid, rows, start + lowest_bit(left), keys[lowest_bit(left)], bins, NULL);
    }
    return start;
}

VECTORISED static void count_rows(const Grid grid, const Rows rows, Py_ssize_t bulk, Bin *bins,
                                  Sums *sums) {
    if (rows.weights) {
        count_each(grid, rows, 0, bins, sums);
        return;
    }
    const Rows plain = {rows.scores, rows.positive, NULL, 0, rows.n};
    count_each(grid, plain, bulk < 0 ? 0 : count_around(grid, plain, bins + bulk, bins), bins, NULL);
}

VECTORISED static Py_ssize_t select_rows(const Grid grid, const uint64_t *scores, Py_ssize_t n,
                                         int32_t *rows) {
    uint64_t keys[STRIP];
    Py_ssize_t found = 0;
    for (Py_ssize_t start = 0; start < n; start += STRIP) {
        uint64_t size = n - start < STRIP ? n - start : STRIP;
        for (uint64_t left = keys_of(grid, scores + start, size, keys); left; left &= left - 1)
            if (find(grid, keys[lowest_bit(left)])) rows[found++] = (int32_t)(start + lowest_bit(left));
    }
    return found;
}

static uint8_t BYTES[256][8]; /* a byte for each bit */

VECTORISED static void match_rows(const uint64_t *restrict labels, Py_ssize_t n, uint64_t one,
                                  uint64_t other, uint8_t *restrict is_one, uint64_t *found) {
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
        ones += count_bits(marks), others += rest;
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

static PyObject *count(PyObject *self, PyObject *args) {
    enum { RANGES, GUIDE, SCORES, POSITIVE, WEIGHTS, BINS, SUMS, ALL };
    Py_buffer in[ALL];
    unsigned long long base;
    int shift, kind;
    double unit;
    Py_ssize_t bulk;
    if (!PyArg_ParseTuple(args, "y*y*Kiiy*y*y*dnw*w*", in + RANGES, in + GUIDE, &base, &shift,
                          &kind, in + SCORES, in + POSITIVE, in + WEIGHTS, &unit, &bulk, in + BINS,
                          in + SUMS))
        return NULL;
    Rows rows = {in[SCORES].buf, in[POSITIVE].buf, in[WEIGHTS].len ? in[WEIGHTS].buf : NULL, unit,
                 in[SCORES].len / 8};
    Py_BEGIN_ALLOW_THREADS
    count_rows(grid_of(in + RANGES, in + GUIDE, base, shift, kind), rows, bulk, in[BINS].buf,
               in[SUMS].buf);
    Py_END_ALLOW_THREADS
    release(in, ALL);
    Py_RETURN_NONE;
}

static PyObject *select_(PyObject *self, PyObject *args) {
    enum { RANGES, GUIDE, SCORES, ROWS, ALL };
    Py_buffer in[ALL];
    unsigned long long base;
    int shift, kind;
    Py_ssize_t found;
    if (!PyArg_ParseTuple(args, "y*y*Kiiy*w*", in + RANGES, in + GUIDE, &base, &shift, &kind,
                          in + SCORES, in + ROWS))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    found = select_rows(grid_of(in + RANGES, in + GUIDE, base, shift, kind), in[SCORES].buf,
                        in[SCORES].len / 8, in[ROWS].buf);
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
    {"count", count, METH_VARARGS, "Add rows to the bins that hold them."},
    {"select", select_, METH_VARARGS, "List the rows inside the ranges; return how many."},
    {"match", match, METH_VARARGS, "Mark the rows of one label; count it and another."},
    {NULL, NULL, 0, NULL},
};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_kernel", NULL, 0, methods};

PyMODINIT_FUNC PyInit__kernel(void) {
    for (int at = 0; at < 256 * 8; at++) BYTES[at / 8][at % 8] = at / 8 >> at % 8 & 1;
    return PyModuleDef_Init(&module);
}
