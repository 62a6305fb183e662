// Reading what packing.py packed, a chunk at a time.

const KEPT_CHUNKS = 64;

async function unpack(chunk) {
  const binary = atob(chunk);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

/** Gives a function from a position to a promise of its value. */
export function openChunks({ starts, chunks }) {
  const unpacked = new Map();
  return async (position) => {
    const index = starts.findLastIndex((start) => start <= position);
    if (!unpacked.has(index)) {
      if (unpacked.size >= KEPT_CHUNKS) unpacked.delete(unpacked.keys().next().value);
      unpacked.set(index, unpack(chunks[index]));
    }
    return (await unpacked.get(index))[position - starts[index]];
  };
}
