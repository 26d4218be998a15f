// Asking the server, and keeping the clips that it has sent.

const CLIPS_KEPT = 80;
const PATIENCE_MS = 30_000;
const clips = new Map();
let table = "";

export async function ask(path, body) {
  let response, answer;
  try {
    response = await fetch(path, {
      method: body ? "POST" : "GET",
      headers: { Table: table, "Content-Type": "application/json" },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    answer = await response.json();
  } catch {
    throw new Error("The server does not answer. Run mlsp review again, and keep this tab.");
  }
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

export async function askOverview() {
  const overview = await ask("/overview");
  table = overview.identity;
  return overview;
}

// A clip with its picture decoded, or null if the server has none.
export async function askClip(path) {
  const clip = await ask(path);
  if (!clip.picture) return null;
  clip.image = await createImageBitmap(new Blob([bytesOf(clip.picture)]));
  return clip;
}

export function clipOf(row) {
  const clip = clips.get(row) ?? askClip(`/table/clip/${row}`);
  clips.delete(row); // So that it is now the newest.
  clips.set(row, clip);
  clip.catch(() => clips.delete(row));
  if (clips.size > CLIPS_KEPT) clips.delete(clips.keys().next().value);
  return clip;
}

export function bytesOf(base64) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(base64);
  return Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
}
