import { usage } from "./errors.js";
import type { Handler } from "./handles.js";
import { durationKeys, inputKeys, listenerKeys, mapKeys, outputKeys } from "./operations.js";
import { bytesOf, type Input, type Output, pieceSize, Reader, writerOf } from "./streams.js";
import { Terminal, terminalHandler } from "./terminal.js";

type Register = (handler: Handler) => number;

/** Turns options into params: keys in snake_case, durations in seconds, and handles for streams and functions. */
export function toWire(value: unknown, register: Register): unknown {
  if (Array.isArray(value)) {
    return value.map((item) => toWire(item, register));
  }
  if (value instanceof Terminal) {
    return register(terminalHandler(value));
  }
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw usage(`an option is ${value}`, "give a finite number, or leave it out");
  }
  if (typeof value !== "object" || value === null) {
    return value;
  }
  const given = Object.entries(value).filter(([, member]) => member !== undefined && member !== null);
  return Object.fromEntries(given.map(([name, member]) => memberToWire(name, member, register)));
}

function memberToWire(name: string, value: unknown, register: Register): [string, unknown] {
  const key = name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  if (durationKeys.has(key)) {
    throw usage(`there is no option ${name}`, `give ${name}Ms, in milliseconds`);
  }
  if (durationKeys.has(key.replace(/_ms$/, ""))) {
    return [key.replace(/_ms$/, ""), toWire(Number(value) / 1000, register)];
  }
  if (inputKeys.has(key)) {
    return [key, inputToWire(value as Input, register)];
  }
  if (outputKeys.has(key)) {
    const writer = writerOf(value as Output);
    const write = async ({ data }: { data: string }) => void (await writer.write(Buffer.from(data, "base64")));
    return [key, register({ methods: { write }, release: writer.release })];
  }
  if (listenerKeys.has(key)) {
    const listener = value as (event: unknown) => void;
    return [key, register({ methods: { event: ({ event }) => listener(fromWire(event)) } })];
  }
  return [key, mapKeys.has(key) ? value : toWire(value, register)];
}

function inputToWire(input: Input, register: Register): string | number {
  if ((typeof input === "string" || input instanceof Uint8Array) && input.length <= pieceSize) {
    return bytesOf(input).toString("base64");
  }
  const reader = new Reader(input);
  return register({ methods: { read: () => reader.read() }, release: () => reader.release() });
}

/** Gives a result's keys in camelCase. */
export function fromWire(value: unknown): unknown {
  if (Array.isArray(value)) {
    return value.map(fromWire);
  }
  if (typeof value !== "object" || value === null) {
    return value;
  }
  const camelCase = (key: string) => key.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [camelCase(key), fromWire(member)]));
}
