// node clean.mjs secli.wasm RATE [CHANNELS] < noisy.f32 > clean.f32
import { readFile } from "node:fs/promises";
import { arrayBuffer } from "node:stream/consumers";
import { Denoiser } from "./secli.mjs";

const [path, rate, channels = 1] = process.argv.slice(2);
const denoiser = new Denoiser(await WebAssembly.compile(await readFile(path)), +rate, +channels);
const samples = new Float32Array(await arrayBuffer(process.stdin));
denoiser.process(samples);
process.stdout.write(new Uint8Array(samples.buffer));
