/* host RATE CHANNELS < floats > floats: cleans in place, in blocks of odd sizes, through the
 * library's functions. It fails unless the plug-in gives the same after a reset. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ladspa.c"

int main(int count, char **arguments) {
    static float given[1 << 18], cleaned[1 << 18];
    const int rate = atoi(arguments[1]), channels = atoi(arguments[2]);
    const size_t length = fread(given, sizeof(float) * channels, (1 << 18) / channels, stdin);
    secli *denoiser = secli_create(rate, channels);
    if (!denoiser) return 3;
    for (size_t at = 0, size = 0; at < length; at += size) {
        size = (size * 7 + at + 1) % 1499, size = size < length - at ? size : length - at;
        const size_t bytes = size * channels * sizeof(float);
        float *block = memcpy(malloc(bytes + 1), given + at * channels, bytes);
        secli_process(denoiser, block, block, size);
        memcpy(cleaned + at * channels, block, bytes);
        free(block);
    }
    fwrite(cleaned, sizeof(float) * channels, length, stdout);

    const struct descriptor *plugin = ladspa_descriptor(channels - 1);
    void *instance = plugin->instantiate(plugin, rate);
    float limit = 100, latency, samples[2];
    plugin->connect_port(instance, LIMIT, &limit);
    plugin->connect_port(instance, LATENCY, &latency);
    for (int port = 0; port < 2 * channels; port++)
        plugin->connect_port(instance, FIRST_AUDIO + port, samples + port / 2);
    for (int pass = 0; pass < 2; pass++) {
        plugin->activate(instance);
        for (size_t at = 0; at < length; at++) {
            memcpy(samples, given + at * channels, sizeof(float) * channels);
            plugin->run(instance, 1);
            if (memcmp(samples, cleaned + at * channels, sizeof(float) * channels)) return 4;
        }
    }
    const int is_right = latency == secli_latency(denoiser) && !ladspa_descriptor(2);
    plugin->cleanup(instance);
    secli_destroy(denoiser);
    return is_right ? 0 : 5;
}
