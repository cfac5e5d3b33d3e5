/** An AudioNode that cleans one channel. A rate that is not built in raises its `processorerror`. */
export async function denoiserNode(context) {
  const here = (name) => new URL(name, import.meta.url);
  const module = await WebAssembly.compileStreaming(fetch(here("secli.wasm")));
  await context.audioWorklet.addModule(here("worklet.mjs"));
  return new AudioWorkletNode(context, "secli", {
    channelCount: 1,
    channelCountMode: "explicit",
    outputChannelCount: [1],
    processorOptions: { module },
  });
}
