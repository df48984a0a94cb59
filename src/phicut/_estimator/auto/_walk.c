/* Walking trees. trees.py explains the arrays, checks their indices, and holds the NumPy twin. */
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <stdint.h>

#define ABREAST 8 /* rows that descend together, so that their waits for memory overlap */
enum { ROOTS, FEATURES, CUTS, LEFT, RIGHT, COLUMNS, VALUES, ROWS, TOTALS, ALL };

static void add(const Py_buffer *in, Py_ssize_t n) {
    const int32_t *roots = in[ROOTS].buf, *features = in[FEATURES].buf, *left = in[LEFT].buf;
    const int32_t *right = in[RIGHT].buf, *columns = in[COLUMNS].buf;
    const double *cuts = in[CUTS].buf, *values = in[VALUES].buf, *rows = in[ROWS].buf;
    double *totals = in[TOTALS].buf;
    Py_ssize_t width = in[ROWS].len / 8 / n, outputs = in[TOTALS].len / 8 / n;
    for (Py_ssize_t tree = 0; tree < in[ROOTS].len / 4; tree++)
        for (Py_ssize_t first = 0; first < n; first += ABREAST) {
            int32_t at[ABREAST];
            int size = n - first < ABREAST ? (int)(n - first) : ABREAST;
            for (int i = 0; i < size; i++) at[i] = roots[tree];
            for (int moved = 1; moved;) {
                moved = 0;
                for (int i = 0; i < size; i++) {
                    /* No branch, since the side that a row takes cannot be foreseen. */
                    int32_t node = at[i], inner = -(features[node] >= 0);
                    double cell = rows[(first + i) * width + (features[node] & inner)];
                    int32_t low = -(cell <= cuts[node]);
                    at[i] = (((left[node] & low) | (right[node] & ~low)) & inner) | (node & ~inner);
                    moved |= inner;
                }
            }
            for (int i = 0; i < size; i++)
                for (int32_t entry = left[at[i]]; entry < right[at[i]]; entry++)
                    totals[(first + i) * outputs + columns[entry]] += values[entry];
        }
}

static PyObject *add_leaves(PyObject *self, PyObject *args) {
    Py_buffer in[ALL];
    Py_ssize_t n;
    if (!PyArg_ParseTuple(args, "y*y*y*y*y*y*y*y*w*n", in + ROOTS, in + FEATURES, in + CUTS,
                          in + LEFT, in + RIGHT, in + COLUMNS, in + VALUES, in + ROWS, in + TOTALS,
                          &n))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    if (n > 0) add(in, n);
    Py_END_ALLOW_THREADS
    for (int each = 0; each < ALL; each++) PyBuffer_Release(in + each);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"add_leaves", add_leaves, METH_VARARGS, "Add to each row's totals the leaves it reaches."},
    {NULL, NULL, 0, NULL},
};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_walk", NULL, 0, methods};

PyMODINIT_FUNC PyInit__walk(void) { return PyModuleDef_Init(&module); }
