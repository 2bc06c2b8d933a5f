// Decoding a document's images, lines and colours.

import { contextOf, element } from "regcore/dom.js";

/** @import { PathData, Point, ScaleData } from "regcore/types.js" */
/** @typedef {{pixels: Uint8Array, width: number}} Sheet */
/** @typedef {Omit<ScaleData, "colours"> & {colours: Uint8Array}} Scale 255 colours, as red, green and blue. */

/** @param {string} text */
function bytesOf(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let place = 0; place < bytes.length; place++) bytes[place] = characters.charCodeAt(place);
  return bytes;
}

/** @param {string} packed */
export async function unpack(packed) {
  const stream = new Response(bytesOf(packed)).body?.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** @param {ScaleData} scale @returns {Scale} */
export const unpackScale = (scale) => ({ ...scale, colours: bytesOf(scale.colours) });

/** @param {string} jpeg @returns {Promise<Sheet>} */
export async function unpackSheet(jpeg) {
  const image = await createImageBitmap(new Blob([bytesOf(jpeg)], { type: "image/jpeg" }));
  const { width, height } = image;
  const context = contextOf(element("canvas", { width, height }), { willReadFrequently: true });
  context.drawImage(image, 0, 0);
  const colours = context.getImageData(0, 0, width, height).data;
  const pixels = new Uint8Array(width * height);
  for (let place = 0; place < pixels.length; place++) pixels[place] = colours[4 * place];
  return { pixels, width };
}

/** @param {PathData} data @returns {Promise<(frame: number, slice: number) => Point[][]>} Lines in voxels. */
export async function unpackPaths(data) {
  const lines = new Int32Array((await unpack(data.lines)).buffer);
  const bytes = await unpack(data.steps);
  const quarter = bytes.length / 4;
  const places = new Int32Array(quarter);
  for (let n = 0; n < quarter; n++) {
    const word = bytes[n] | (bytes[n + quarter] << 8) | (bytes[n + 2 * quarter] << 16) | (bytes[n + 3 * quarter] << 24);
    places[n] = (n > 1 ? places[n - 2] : 0) + ((word >>> 1) ^ -(word & 1));
  }
  /** @type {Map<string, Int32Array[]>} */
  const found = new Map();
  for (let line = 0, start = 0; line < lines.length; line += 3) {
    const key = `${lines[line]} ${lines[line + 1]}`;
    if (!found.has(key)) found.set(key, []);
    found.get(key)?.push(places.subarray(start, (start += 2 * lines[line + 2])));
  }
  return (frame, slice) =>
    [-1, frame]
      .flatMap((own) => found.get(`${own} ${slice}`) ?? [])
      .map((own) =>
        Array.from({ length: own.length / 2 }, (_, n) => [own[2 * n] * data.unit, own[2 * n + 1] * data.unit]),
      );
}
