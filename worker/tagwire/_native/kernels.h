/* The reduction kernels: a loop for each predefined operation and type, written so that the compiler vectorises it.

   A kernel sets `out` to `left` combined with `right`. The three may have any alignment, and `out` may be either
   operand, but must not overlap one in any other way. Ranks that each work out a result must get the same bits, though
   their processors differ. So nothing here is fused or reordered, and where both operands are NaN the code says which
   one stays, as the compiler is otherwise free to swap them. */
#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef void (*KernelLoop)(const char *left, const char *right, char *out, size_t nbytes);

#define INLINE static inline __attribute__((always_inline))

#if defined(__clang__)
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

#if defined(__x86_64__)
#define has_avx2() __builtin_cpu_supports("avx2")
#define FOR_EACH_PROCESSOR(name, ...) \
    static void name##_baseline(const char *left, const char *right, char *out, size_t nbytes) { __VA_ARGS__ } \
    __attribute__((target("avx2"))) \
    static void name##_avx2(const char *left, const char *right, char *out, size_t nbytes) { __VA_ARGS__ }
#define VERSIONS(name) name##_baseline, name##_avx2
#else
#define has_avx2() 0
#define FOR_EACH_PROCESSOR(name, ...) \
    static void name##_baseline(const char *left, const char *right, char *out, size_t nbytes) { __VA_ARGS__ }
#define VERSIONS(name) name##_baseline, name##_baseline
#endif

/* Types, named as NumPy names them. E2 is bfloat16. */

#define UNALIGNED __attribute__((aligned(1), may_alias))
typedef int8_t i1 UNALIGNED;
typedef int16_t i2 UNALIGNED;
typedef int32_t i4 UNALIGNED;
typedef int64_t i8 UNALIGNED;
typedef uint8_t u1 UNALIGNED;
typedef uint16_t u2 UNALIGNED;
typedef uint32_t u4 UNALIGNED;
typedef uint64_t u8 UNALIGNED;
typedef float f4 UNALIGNED;
typedef double f8 UNALIGNED;
typedef long double f16 UNALIGNED;

INLINE float float_of(uint32_t bits) { float value; memcpy(&value, &bits, 4); return value; }
INLINE uint32_t bits_of(float value) { uint32_t bits; memcpy(&bits, &value, 4); return bits; }

/* Both kinds of half precision are computed as floats, which have enough digits that rounding twice does no harm. */

INLINE float from_f2(uint32_t half) {
    int32_t magnitude = half & 0x7fff;
    uint32_t subnormal = bits_of((float)magnitude * 0x1p-24f);
    uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 224 << 23 : 112 << 23);
    return float_of((magnitude < 0x400 ? subnormal : normal) | (half & 0x8000) << 16);
}

INLINE uint32_t to_f2(float value) {
    int32_t magnitude = bits_of(value) & 0x7fffffff;
    /* Next to one half, a float's last digit is worth what a subnormal half's is, so the addition does the rounding. */
    int32_t subnormal = bits_of(float_of(magnitude) + 0.5f) - bits_of(0.5f);
    int32_t normal = (magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    int32_t half = magnitude < 113 << 23 ? subnormal : normal < 0x7c00 ? normal : 0x7c00;
    return (magnitude > 0x7f800000 ? 0x7e00 | (magnitude >> 13 & 0x3ff) : half) | (bits_of(value) >> 16 & 0x8000);
}

INLINE float from_E2(uint32_t half) { return float_of(half << 16); }

INLINE uint32_t to_E2(float value) {
    uint32_t bits = bits_of(value);
    return (value != value ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/* An x87 number fills 10 of its bytes, and the rest must not be left as they were. */
INLINE void store_f16(f16 *place, long double value) {
    *place = value;
    if (LDBL_MANT_DIG == 64) memset((char *)place + 10, 0, sizeof(f16) - 10);
}

#define AS_IT_IS(value) (value)
#define ASSIGN(place, value) (*(place) = (value))
#define STORE_f2(place, value) (*(place) = to_f2(value))
#define STORE_E2(place, value) (*(place) = to_E2(value))

/* Operations on single values. In a minimum or maximum NaN wins, as in NumPy. */

#define ELEMENTWISE(name, Stored, Value, load, store, result) FOR_EACH_PROCESSOR(name, \
    INDEPENDENT for (size_t at = 0; at < nbytes / sizeof(Stored); at++) { \
        Value a = load(((const Stored *)left)[at]), b = load(((const Stored *)right)[at]); \
        store((Stored *)out + at, result); \
    })

#define INTEGER(operation, type, result) ELEMENTWISE(operation##_##type, type, type, AS_IT_IS, ASSIGN, result)

#define INTEGERS(width) \
    INTEGER(SUM, u##width, a + b) \
    INTEGER(PROD, u##width, a * b) \
    INTEGER(MIN, u##width, a < b ? a : b) \
    INTEGER(MAX, u##width, a > b ? a : b) \
    INTEGER(MIN, i##width, a < b ? a : b) \
    INTEGER(MAX, i##width, a > b ? a : b) \
    INTEGER(LAND, u##width, (a != 0) & (b != 0)) \
    INTEGER(LOR, u##width, (a | b) != 0) \
    INTEGER(LXOR, u##width, (a != 0) ^ (b != 0))

INTEGERS(1) INTEGERS(2) INTEGERS(4) INTEGERS(8)
INTEGER(BAND, u1, a & b) INTEGER(BOR, u1, a | b) INTEGER(BXOR, u1, a ^ b)

#define REALS(type, Stored, Value, load, store) \
    ELEMENTWISE(SUM_##type, Stored, Value, load, store, a + (a != a ? 0 : b)) \
    ELEMENTWISE(PROD_##type, Stored, Value, load, store, a * (a != a ? 1 : b)) \
    ELEMENTWISE(MIN_##type, Stored, Value, load, store, (a != a) | (a < b) ? a : b) \
    ELEMENTWISE(MAX_##type, Stored, Value, load, store, (a != a) | (a > b) ? a : b)

REALS(f2, u2, float, from_f2, STORE_f2)
REALS(E2, u2, float, from_E2, STORE_E2)
REALS(f4, f4, float, AS_IT_IS, ASSIGN)
REALS(f8, f8, double, AS_IT_IS, ASSIGN)
REALS(f16, f16, long double, AS_IT_IS, store_f16)

#define COMPLEX_PRODUCT(type, Part, store) FOR_EACH_PROCESSOR(PROD_##type, \
    INDEPENDENT for (size_t at = 0; at < nbytes / (2 * sizeof(Part)); at++) { \
        const Part *a = (const Part *)left + 2 * at, *b = (const Part *)right + 2 * at; \
        Part real = a[0] * b[0] - a[1] * b[1], imaginary = a[0] * b[1] + a[1] * b[0]; \
        store((Part *)out + 2 * at, real == real ? real : (Part)NAN); \
        store((Part *)out + 2 * at + 1, imaginary == imaginary ? imaginary : (Part)NAN); \
    })

COMPLEX_PRODUCT(c8, f4, ASSIGN) COMPLEX_PRODUCT(c16, f8, ASSIGN) COMPLEX_PRODUCT(c32, f16, store_f16)

/* MINLOC and MAXLOC, on a value that is packed with its index. The maximum of a and b is the minimum of b and a. */

#define WINS(a, b, i, j) (((a) < (b)) | (((a) == (b)) & ((i) < (j))))

/* A pair is moved as `Word`s, since a compiler vectorises only a loop whose memory it sees as all of one type. */
#define LOCATING(name, Value, Index, Word, first, second) FOR_EACH_PROCESSOR(name, \
    enum { VALUE = sizeof(Value) / sizeof(Word), PAIR = VALUE + sizeof(Index) / sizeof(Word) }; \
    INDEPENDENT for (size_t at = 0; at < nbytes / (PAIR * sizeof(Word)); at++) { \
        Word x[PAIR], y[PAIR]; \
        for (int word = 0; word < PAIR; word++) { \
            x[word] = ((const Word *)left)[PAIR * at + word]; \
            y[word] = ((const Word *)right)[PAIR * at + word]; \
        } \
        Value a = Value##_of_##Word(x), b = Value##_of_##Word(y); \
        Word wins = -(Word)WINS(first, second, Index##_of_##Word(x + VALUE), Index##_of_##Word(y + VALUE)); \
        for (int word = 0; word < PAIR; word++) \
            ((Word *)out)[PAIR * at + word] = (x[word] & wins) | (y[word] & ~wins); \
    })

#define IS_LITTLE (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
INLINE int16_t i2_of_u2(const u2 *words) { return words[0]; }
INLINE int32_t i4_of_u2(const u2 *words) { return (uint32_t)words[IS_LITTLE] << 16 | words[!IS_LITTLE]; }
INLINE int32_t i4_of_u4(const u4 *words) { return words[0]; }
INLINE float f4_of_u4(const u4 *words) { return float_of(words[0]); }
INLINE int64_t i8_of_u4(const u4 *words) { return (uint64_t)words[IS_LITTLE] << 32 | words[!IS_LITTLE]; }
INLINE double f8_of_u4(const u4 *words) { int64_t bits = i8_of_u4(words); double value; memcpy(&value, &bits, 8); return value; }
INLINE long double f16_of_u4(const u4 *words) { return *(const f16 *)words; }

#define PAIRS(Value, Index, Word) \
    LOCATING(MINLOC_##Value##_##Index, Value, Index, Word, a, b) \
    LOCATING(MAXLOC_##Value##_##Index, Value, Index, Word, b, a)

PAIRS(i2, i4, u2) PAIRS(i4, i4, u4) PAIRS(i8, i4, u4) PAIRS(f4, i4, u4) PAIRS(f8, i4, u4) PAIRS(f16, i4, u4)

/* A program can also make pairs of any two types. A long double holds every value of each. */

static long double number_at(const char *place, char kind, int size) {
    switch (size) {
    case 1: return kind == 'i' ? *(const i1 *)place : *(const u1 *)place;
    case 2: return kind == 'f' ? from_f2(*(const u2 *)place) : kind == 'i' ? *(const i2 *)place : *(const u2 *)place;
    case 4: return kind == 'f' ? *(const f4 *)place : kind == 'i' ? (long double)*(const i4 *)place : *(const u4 *)place;
    case 8: return kind == 'f' ? *(const f8 *)place : kind == 'i' ? (long double)*(const i8 *)place : *(const u8 *)place;
    default: return *(const f16 *)place;
    }
}

typedef struct { int is_maximum, value_size, index_size; char value_kind, index_kind; } PairType;

static void locate(PairType pair, const char *left, const char *right, char *out, size_t nbytes) {
    for (size_t at = 0, size = pair.value_size + pair.index_size; at + size <= nbytes; at += size) {
        long double a = number_at(left + at, pair.value_kind, pair.value_size);
        long double b = number_at(right + at, pair.value_kind, pair.value_size);
        long double i = number_at(left + at + pair.value_size, pair.index_kind, pair.index_size);
        long double j = number_at(right + at + pair.value_size, pair.index_kind, pair.index_size);
        memmove(out + at, ((pair.is_maximum ? WINS(b, a, i, j) : WINS(a, b, i, j)) ? left : right) + at, size);
    }
}

/* The table. An operation that does the same to the bits of several types has one loop for them all. */

typedef struct { const char *name; KernelLoop baseline, avx2; } KernelEntry;

#define ALIAS(operation, type, loop) {#operation " " #type, VERSIONS(operation##_##loop)},
#define ENTRY(operation, type) ALIAS(operation, type, type)
#define ORDERED(type) ENTRY(MIN, type) ENTRY(MAX, type)
#define LOGICAL(type, loop) ALIAS(LAND, type, loop) ALIAS(LOR, type, loop) ALIAS(LXOR, type, loop)
#define INTEGRAL(type, loop) ALIAS(SUM, type, loop) ALIAS(PROD, type, loop) ORDERED(type) LOGICAL(type, loop) \
    ALIAS(BAND, type, u1) ALIAS(BOR, type, u1) ALIAS(BXOR, type, u1)
#define OF_WIDTH(width) INTEGRAL(i##width, u##width) INTEGRAL(u##width, u##width) LOGICAL(b##width, u##width)
#define REAL(type) ENTRY(SUM, type) ENTRY(PROD, type) ORDERED(type)
#define COMPLEX(type, part) ALIAS(SUM, type, part) ENTRY(PROD, type)
#define LOCATED(pair) ENTRY(MINLOC, pair) ENTRY(MAXLOC, pair)

static const KernelEntry KERNELS[] = {
    OF_WIDTH(1) OF_WIDTH(2) OF_WIDTH(4) OF_WIDTH(8)
    REAL(f2) REAL(E2) REAL(f4) REAL(f8) REAL(f16)
    COMPLEX(c8, f4) COMPLEX(c16, f8) COMPLEX(c32, f16)
    LOCATED(i2_i4) LOCATED(i4_i4) LOCATED(i8_i4) LOCATED(f4_i4) LOCATED(f8_i4) LOCATED(f16_i4)
    {NULL, NULL, NULL},
};
