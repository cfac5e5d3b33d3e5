import { Denoiser } from "./secli.mjs";

registerProcessor(
  "secli",
  class extends AudioWorkletProcessor {
    constructor({ processorOptions }) {
      super();
      this.denoiser = new Denoiser(processorOptions.module, sampleRate);
    }

    process([[input]], [[output]]) {
      if (input) output.set(input);
      this.denoiser.process(output);
      return true;
    }
  },
);
