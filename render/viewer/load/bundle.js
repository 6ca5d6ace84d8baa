// Reads the blocks of an offline page, which render/page/bundle.c describes.

/** @param {string} id */
export const blockText = (id) => document.getElementById(`data-${id}`)?.textContent ?? null;

/** @param {string} text */
function fromBase64(text) {
  // Newer browsers have this, and it is many times faster.
  const { fromBase64: native } =
    /** @type {{fromBase64?: (text: string) => Uint8Array<ArrayBuffer>}} */ (Uint8Array);
  if (native) return native(text);
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return bytes;
}

/** @param {string} id */
export function inflateBlock(id) {
  const { readable, writable } = new DecompressionStream("deflate");
  const writer = writable.getWriter();
  // Reading reports any failure.
  Promise.allSettled([writer.write(fromBase64(blockText(id) ?? "")), writer.close()]);
  return new Response(readable);
}

/** @param {string} id */
export const unpackBlock = async (id) =>
  new TableReader(new Uint8Array(await inflateBlock(id).arrayBuffer()), 0);

/** A 64-bit value comes in halves. @param {number} high @param {number} low */
export const joined = (high, low) => (BigInt(high) << 32n) | BigInt(low);

export class TableReader {
  /** @param {Uint8Array} bytes @param {number} at */
  constructor(bytes, at) {
    this.bytes = bytes;
    this.at = at;
  }

  unsigned() {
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
    const size = ((first & 127) >> 1) + (first & 128 ? this.unsigned() * 64 : 0);
    return first & 1 ? -size - 1 : size;
  }

  /**
   * Steps over a table, and returns a reader that is at its start.
   * @param {number} columns
   */
  skip(columns) {
    const start = new TableReader(this.bytes, this.at);
    this.unsigned();
    for (let i = 0; i < columns; i++) {
      const size = this.unsigned();
      if (size) this.at += size;
      else this.unsigned();
    }
    return start;
  }

  /**
   * Reads the next column into `column`, which is all zeros, and returns that.
   * @template {Float64Array | Int32Array | Uint8Array} Column
   * @param {Column} column As long as the table has rows.
   */
  column(column) {
    if (!this.unsigned()) {
      // Memory that is never written costs nothing.
      const value = this.#signed();
      if (value) column.fill(value);
      return column;
    }
    const { bytes } = this;
    let { at } = this;
    for (let i = 0; i < column.length; i++) {
      let bits = bytes[at++];
      if (bits > 127) bits += (bytes[at++] << 7) - 128;
      if (bits >= 1 << 14) bits += (bytes[at++] << 14) - (1 << 14);
      if (bits < 1 << 21) {
        column[i] = (bits >> 1) ^ -(bits & 1);
      } else {
        this.at = at - 3;
        column[i] = this.#signed();
        at = this.at;
      }
    }
    this.at = at;
    return column;
  }

  /** @param {string} layout A letter for each column: "d" if it holds differences. */
  read(layout) {
    const rows = this.unsigned();
    return Array.from(layout, (letter) => {
      const column = this.column(new Float64Array(rows));
      if (letter === "d") for (let i = 1; i < rows; i++) column[i] += column[i - 1];
      return column;
    });
  }
}
