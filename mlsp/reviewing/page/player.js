// Playing part of a picture's clip, with a line that follows the sound.

import { bytesOf } from "./server.js";

let speaker = null;
let playing = null;

export function isPlaying() {
  return playing !== null;
}

export function stop() {
  const stopped = playing;
  playing = null;
  stopped?.source?.stop();
  stopped?.picture.draw();
}

// From and to are seconds in the file.
export async function play(picture, from = 0, to = Infinity) {
  stop();
  const { clip } = picture;
  if (!clip) return;
  const turn = (playing = { picture });
  speaker ??= new AudioContext();
  speaker.resume();
  clip.decoded ??= speaker.decodeAudioData(bytesOf(clip.sound).buffer);
  const buffer = await clip.decoded;
  if (playing !== turn) return;

  const [start, end] = [Math.max(from, clip.start), Math.min(to, clip.end)];
  turn.source = new AudioBufferSourceNode(speaker, { buffer });
  turn.source.connect(speaker.destination);
  turn.source.onended = () => playing === turn && stop();
  turn.source.start(0, start - clip.start, end - start);
  const began = speaker.currentTime;
  const follow = () => {
    if (playing !== turn) return;
    picture.draw(start + speaker.currentTime - began);
    requestAnimationFrame(follow);
  };
  requestAnimationFrame(follow);
}
