// A spectrogram with its axes and the marked call.

const INK = "#55626e", MARK = "#d1600f", CURSOR = "#1f6fb2";
const AXES = { left: 30, bottom: 20 };
const NO_AXES = { left: 0, bottom: 0 };

export class Picture {
  constructor(holder, hasAxes) {
    this.holder = holder;
    this.margins = hasAxes ? AXES : NO_AXES;
    this.canvas = document.createElement("canvas");
    this.canvas.setAttribute("role", "img");
    this.canvas.setAttribute("aria-label", "Spectrogram");
    this.message = document.createElement("p");
    holder.append(this.canvas, this.message);
    this.say("");
    new ResizeObserver(() => this.draw()).observe(holder);
  }

  // Text in place of any clip.
  say(text, hasFailed = false) {
    Object.assign(this, { clip: null, hasFailed });
    this.message.textContent = text;
    this.message.hidden = false;
    this.message.classList.toggle("failed", hasFailed);
  }

  show(clip, topHz, mark = null) {
    Object.assign(this, { clip, topHz, mark });
    this.message.hidden = true;
    this.draw();
  }

  draw(playingAt = null) {
    const { clip, canvas, margins, topHz } = this;
    if (!clip) return;
    const { clientWidth, clientHeight } = this.holder;
    canvas.width = clientWidth * devicePixelRatio;
    canvas.height = clientHeight * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const width = clientWidth - margins.left, height = clientHeight - margins.bottom;
    const within = (share) => Math.min(Math.max(share, 0), 1);
    const x = (seconds) => margins.left + width * within((seconds - clip.start) / (clip.end - clip.start));
    const y = (hz) => height * (1 - within(hz / topHz));

    pen.fillStyle = "#e8ecf0"; // Above what the recording holds.
    pen.fillRect(margins.left, 0, width, height);
    pen.imageSmoothingQuality = "high";
    const imageHeight = (height * clip.top_hz) / topHz;
    pen.drawImage(clip.image, margins.left, height - imageHeight, width, imageHeight);
    if (this.mark) this.#drawMark(pen, x, y, height);
    if (margins.left) this.#drawAxes(pen, x, y, height);
    if (playingAt !== null) {
      pen.fillStyle = CURSOR;
      pen.fillRect(x(playingAt), 0, 2, height);
    }
  }

  #drawMark(pen, x, y, height) {
    const { start, end, band } = this.mark;
    pen.fillStyle = "#dfe6ee66";
    pen.fillRect(x(-Infinity), 0, x(start) - x(-Infinity), height);
    pen.fillRect(x(end), 0, x(Infinity) - x(end), height);
    const [top, bottom] = band ? [y(band[1]) - 3, y(band[0]) + 3] : [1, height - 1];
    const spare = band ? 3 : -1; // A box must not hide the edges of its call.
    pen.strokeStyle = MARK;
    pen.lineWidth = this.margins.left ? 2 : 1;
    pen.strokeRect(x(start) - spare, top, x(end) - x(start) + 2 * spare, bottom - top);
  }

  #drawAxes(pen, x, y, height) {
    const { start, end } = this.clip;
    Object.assign(pen, { fillStyle: INK, font: "12px system-ui", textAlign: "right" });
    pen.fillText("kHz", this.margins.left - 4, 10);
    const stepKhz = height / (this.topHz / 1000) > 14 ? 2 : 4;
    for (let khz = 0; y(1000 * khz) > 24; khz += stepKhz) {
      pen.fillText(khz, this.margins.left - 6, y(1000 * khz) + (khz ? 4 : 0));
    }
    pen.textAlign = "center";
    const room = (x(end) - x(start)) / (end - start);
    const step = [1, 2, 5, 10, 20].find((seconds) => seconds * room > 55) ?? 30;
    for (let at = Math.ceil(start / step) * step; x(at) < x(end) - 20; at += step) {
      pen.fillRect(x(at), height, 1, 4);
      pen.fillText(clockOf(at), x(at), height + 17);
    }
  }
}

// Seconds into a file, as a player shows them.
export function clockOf(seconds) {
  const whole = Math.floor(seconds), padded = (part) => String(part).padStart(2, "0");
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  return `${hours ? `${hours}:${padded(minutes)}` : minutes}:${padded(whole % 60)}`;
}
