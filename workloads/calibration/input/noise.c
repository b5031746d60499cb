#include "workloads/calibration/input/noise.h"

#include <math.h>
#include <pthread.h>

enum { LAYERS = 256 };

/* The ziggurat's parameters for 256 layers of equal area. */
constexpr double TAIL_START = 3.6541528853610088;
constexpr double LAYER_AREA = 0.004928673233974658;

static cal_uint128 make_uint128(uint64_t high, uint64_t low) {
    return (cal_uint128)high << 64 | low;
}

cal_random cal_create_published_generator(void) {
    return (cal_random){.state = make_uint128(0xc26a073720e19139U, 0x9c32a37634bf17cdU),
                        .increment = make_uint128(0xcd2d8b84d2ff2c32U, 0xf4f2aa746630cc05U)};
}

cal_random cal_create_generator(uint64_t seed) {
    cal_random random = cal_create_published_generator();
    /* Two rounds make the streams of adjacent seeds unrelated. */
    for (int round = 0; round < 2; round++) {
        random.state ^= seed;
        seed = cal_draw_bits(&random);
    }
    return random;
}

uint64_t cal_draw_bits(cal_random *random) {
    random->state =
        random->state * make_uint128(0x2360ed051fc65da4U, 0x4385df649fccf645U) + random->increment;
    uint64_t folded = (uint64_t)(random->state >> 64) ^ (uint64_t)random->state;
    unsigned rotation = (unsigned)(random->state >> 122);
    return folded >> rotation | folded << (-rotation & 63);
}

double cal_draw_uniform(cal_random *random, double low, double high) {
    return low + (high - low) * ((double)(cal_draw_bits(random) >> 11) * 0x1p-53);
}

static struct {
    double width;
    double bound; /* the fraction of the width that lies entirely under the density */
    double height;
} layers[LAYERS];

static double compute_density(double x) {
    return exp(-x * x / 2);
}

static void init_layers(void) {
    double x = TAIL_START;
    for (int i = LAYERS - 1; i > 0; i--) {
        double above = i > 1 ? sqrt(-2 * log(LAYER_AREA / x + compute_density(x))) : 0;
        layers[i].width = x;
        layers[i].bound = above / x;
        layers[i].height = compute_density(x);
        x = above;
    }
    layers[0].width = LAYER_AREA / compute_density(TAIL_START);
    layers[0].bound = TAIL_START / layers[0].width;
    layers[0].height = 1;
}

static double draw_tail(cal_random *random) {
    for (;;) {
        double a = -log1p(-cal_draw_uniform(random, 0, 1)) / TAIL_START;
        double b = -log1p(-cal_draw_uniform(random, 0, 1));
        if (2 * b > a * a)
            return TAIL_START + a;
    }
}

static double apply_sign(double magnitude, uint64_t bits, int sign_bit) {
    return magnitude * (1 - 2 * (double)(bits >> sign_bit & 1));
}

double cal_draw_normal(cal_random *random) {
    static pthread_once_t init_once = PTHREAD_ONCE_INIT;
    pthread_once(&init_once, init_layers);
    for (;;) {
        uint64_t bits = cal_draw_bits(random);
        unsigned i = bits % LAYERS;
        double u = (double)(bits << 3 >> 12) * 0x1p-52;
        double z = u * layers[i].width;
        if (u < layers[i].bound)
            return apply_sign(z, bits, 8);
        if (i == 0)
            return apply_sign(draw_tail(random), bits, 17);
        if (cal_draw_uniform(random, layers[i].height, layers[i - 1].height) < compute_density(z))
            return apply_sign(z, bits, 8);
    }
}
