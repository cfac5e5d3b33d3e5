// A denoiser from `secli export default -o secli.wasm`, for a worklet or for Node.js.
const BLOCK = 1024;

export class Denoiser {
  #secli;
  #handle;
  #block;

  /** `module` is a WebAssembly.Module; `channels` is 1 or 2. */
  constructor(module, rate, channels = 1) {
    const secli = (this.#secli = new WebAssembly.Instance(module).exports);
    secli._initialize();
    this.#handle = secli.secli_create(rate, channels);
    if (!this.#handle) throw new RangeError(`${channels} channels at ${rate} Hz are not built in`);
    const address = secli.malloc(4 * BLOCK * channels);
    this.#block = new Float32Array(secli.memory.buffer, address, BLOCK * channels);
    this.channels = channels;
    this.latency = secli.secli_latency(this.#handle);
  }

  set limitDb(limit) {
    this.#secli.secli_set_limit(this.#handle, limit);
  }

  get speechProbability() {
    return this.#secli.secli_speech_probability(this.#handle);
  }

  /** Cleans interleaved samples in place, `latency` samples late. */
  process(samples) {
    const block = this.#block;
    for (let start = 0; start < samples.length; start += block.length) {
      const piece = samples.subarray(start, start + block.length);
      block.set(piece);
      const count = piece.length / this.channels;
      this.#secli.secli_process(this.#handle, block.byteOffset, block.byteOffset, count);
      piece.set(block.subarray(0, piece.length));
    }
  }
}
