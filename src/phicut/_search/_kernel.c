/* The two inner loops of a pass. counting.py holds their NumPy twins, which give the same
 * results, and grid.py explains the tables. Both run without the GIL. */
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <stdint.h>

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
} Grid;

INLINE uint64_t key_of(uint64_t bits, int kind) {
    if (kind == FLOATS) return bits & SIGN ? SIGN - (bits ^ SIGN) : bits ^ SIGN;
    return kind == SIGNED ? bits ^ SIGN : bits;
}

/* The range that holds a key between the grid's first and last, or NULL. */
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

static Grid grid_of(const Py_buffer *ranges, const Py_buffer *guide, uint64_t base, int shift) {
    const Range *all = ranges->buf;
    uint64_t first = all[0].low, last = all[ranges->len / sizeof(Range) - 1].high;
    Grid grid = {all, guide->buf, first, last - first, base, shift, guide->len / 4 - 2};
    return grid;
}

/* Keys are made a strip at a time, in a loop that compilers turn into vector code. Returns
 * a bit for each row between the grid's first key and its last. */
INLINE uint64_t keys_of(const Grid grid, int kind, const uint64_t *scores, int n,
                               uint64_t *keys) {
    uint64_t inside = 0;
    for (int line = 0; line < STRIP; line += 8) PREFETCH(scores + 8 * STRIP + line);
    for (uint64_t row = 0; row < (uint64_t)n; row++) {
        keys[row] = key_of(scores[row], kind);
        inside |= (uint64_t)(keys[row] - grid.first <= grid.span) << row;
    }
    return inside;
}

INLINE uint64_t bin_of(const Range *range, uint64_t key) {
    return range->offset + ((key - range->low) >> range->shift);
}

/* Bin a whole strip by the guide alone. Returns whether the guide was right for every row. */
INLINE int guess_bins(const Grid grid, const uint64_t *keys, uint64_t *index) {
    uint64_t wrong = 0;
    for (int row = 0; row < STRIP; row++) {
        uint64_t slot = ((keys[row] - grid.base) >> grid.shift) + 1;
        const Range *range = grid.ranges + grid.guide[slot < grid.last_slot ? slot : grid.last_slot];
        wrong |= keys[row] - range->low > range->high - range->low;
        index[row] = bin_of(range, keys[row]);
    }
    return !wrong;
}

INLINE void add_row(Bin *bin, uint64_t key, int side) {
    bin->rows[side]++;
    if (RARELY(key < bin->low)) bin->low = key;
    if (RARELY(key > bin->high)) bin->high = key;
}

INLINE void add_weight(Sums *sums, double weight, double unit, int side) {
    sums->mass[side] += weight;
    sums->squares[side] += (weight * unit) * (weight * unit);
}

VECTORISED static void count_rows(const Grid grid, int kind, const uint64_t *scores,
                                  const uint8_t *positive, const double *weights, double unit,
                                  Py_ssize_t n, Bin *bins, Sums *sums) {
    uint64_t keys[STRIP], index[STRIP];
    for (Py_ssize_t start = 0; start < n; start += STRIP) {
        int size = n - start < STRIP ? (int)(n - start) : STRIP;
        uint64_t left = keys_of(grid, kind, scores + start, size, keys);
        const uint8_t *side = positive + start;
        /* Finding all the bins before writing to any keeps loads from waiting on stores. */
        if (left == UINT64_MAX && guess_bins(grid, keys, index)) {
            for (int at = 0; at < STRIP; at++) add_row(bins + index[at], keys[at], side[at] != 0);
            for (int at = 0; weights && at < STRIP; at++)
                add_weight(sums + index[at], weights[start + at], unit, side[at] != 0);
            continue;
        }
        for (; left; left &= left - 1) {
            int at = lowest_bit(left);
            const Range *range = find(grid, keys[at]);
            if (!range) continue;
            uint64_t bin = bin_of(range, keys[at]);
            add_row(bins + bin, keys[at], side[at] != 0);
            if (weights) add_weight(sums + bin, weights[start + at], unit, side[at] != 0);
        }
    }
}

static PyObject *count(PyObject *self, PyObject *args) {
    Py_buffer ranges, guide, scores, positive, weights, bins, sums;
    unsigned long long base;
    int shift, kind;
    double unit;
    if (!PyArg_ParseTuple(args, "y*y*Kiiy*y*y*dw*w*", &ranges, &guide, &base, &shift, &kind,
                          &scores, &positive, &weights, &unit, &bins, &sums))
        return NULL;
    Grid grid = grid_of(&ranges, &guide, base, shift);
    Py_ssize_t n = scores.len / 8;
    Py_BEGIN_ALLOW_THREADS
    count_rows(grid, kind, scores.buf, positive.buf, weights.len ? weights.buf : NULL, unit, n,
               bins.buf, sums.buf);
    Py_END_ALLOW_THREADS
    Py_buffer *held[] = {&ranges, &guide, &scores, &positive, &weights, &bins, &sums};
    for (int i = 0; i < 7; i++) PyBuffer_Release(held[i]);
    Py_RETURN_NONE;
}

VECTORISED static Py_ssize_t select_rows(const Grid grid, int kind, const uint64_t *scores,
                                         Py_ssize_t n, int32_t *rows) {
    uint64_t keys[STRIP];
    Py_ssize_t found = 0;
    for (Py_ssize_t start = 0; start < n; start += STRIP) {
        int size = n - start < STRIP ? (int)(n - start) : STRIP;
        uint64_t left = keys_of(grid, kind, scores + start, size, keys);
        for (; left; left &= left - 1) {
            int at = lowest_bit(left);
            if (find(grid, keys[at])) rows[found++] = (int32_t)(start + at);
        }
    }
    return found;
}

static PyObject *select_(PyObject *self, PyObject *args) {
    Py_buffer ranges, guide, scores, rows;
    unsigned long long base;
    int shift, kind;
    if (!PyArg_ParseTuple(args, "y*y*Kiiy*w*", &ranges, &guide, &base, &shift, &kind, &scores,
                          &rows))
        return NULL;
    Grid grid = grid_of(&ranges, &guide, base, shift);
    Py_ssize_t n = scores.len / 8, found;
    Py_BEGIN_ALLOW_THREADS
    found = select_rows(grid, kind, scores.buf, n, rows.buf);
    Py_END_ALLOW_THREADS
    Py_buffer *held[] = {&ranges, &guide, &scores, &rows};
    for (int i = 0; i < 4; i++) PyBuffer_Release(held[i]);
    return PyLong_FromSsize_t(found);
}

static PyMethodDef methods[] = {
    {"count", count, METH_VARARGS, "Add rows to the bins that hold them."},
    {"select", select_, METH_VARARGS, "List the rows inside the ranges; return how many."},
    {NULL, NULL, 0, NULL},
};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_kernel", NULL, 0, methods};

PyMODINIT_FUNC PyInit__kernel(void) { return PyModuleDef_Init(&module); }
