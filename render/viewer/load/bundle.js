// Reads the blocks of an offline page, which render/page/bundle.c describes.

/** @param {string} id */
export const blockText = (id) => document.getElementById(`data-${id}`)?.textContent ?? null;

/** @param {string} id */
export async function unpackBlock(id) {
  const text = atob(blockText(id) ?? "");
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new TableReader(new Uint8Array(await new Response(stream).arrayBuffer()), 0);
}

/** A 64-bit value comes in halves. @param {number} high @param {number} low */
export const joined = (high, low) => (BigInt(high) << 32n) | BigInt(low);

export class TableReader {
  /** @param {Uint8Array} bytes @param {number} at */
  constructor(bytes, at) {
    this.bytes = bytes;
    this.at = at;
  }

  #unsigned() {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.bytes[this.at++];
      value += (byte & 127) * scale;
      if (!(byte & 128)) return value;
    }
  }

  /** The sign is the lowest bit, which a large number would lose if it were read with the rest. */
  #signed() {
    const first = this.bytes[this.at++];
    const size = ((first & 127) >> 1) + (first & 128 ? this.#unsigned() * 64 : 0);
    return first & 1 ? -size - 1 : size;
  }

  /**
   * Steps over a table, and returns a reader that is at its start.
   * @param {number} columns
   */
  skip(columns) {
    const start = new TableReader(this.bytes, this.at);
    this.#unsigned();
    for (let i = 0; i < columns; i++) {
      const size = this.#unsigned();
      if (size) this.at += size;
      else this.#unsigned();
    }
    return start;
  }

  /** @param {string} layout A letter for each column: "d" if it holds differences. */
  read(layout) {
    const rows = this.#unsigned();
    return Array.from(layout, (letter) => {
      const column = new Float64Array(rows);
      if (!this.#unsigned()) return column.fill(this.#signed());
      for (let i = 0; i < rows; i++) column[i] = this.#signed();
      if (letter === "d") for (let i = 1; i < rows; i++) column[i] += column[i - 1];
      return column;
    });
  }
}
