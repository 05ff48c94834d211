import { clock } from "../format";
import { h, type Child, type Tag } from "../view";

export interface Line<Sample> {
  label: string;
  value(sample: Sample): number;
}

export interface Plot<Sample> {
  title: string;
  lines: Line<Sample>[];
  format(value: number): string;
  /** The axis reaches at least this high. */
  floor: number;
  note?: string;
}

/** The picture's own units. It is stretched to fit, and its labels are ordinary text. */
const size = 1000;

/** Rounds up to an axis whose half is a round number too. */
function ceiling(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 4, 6, 8].find((step) => step * power >= value) ?? 10);
}

/** A graph over time. The pointer or the arrow keys pick a moment, whose values the legend then shows. */
export class Chart<Sample extends { time: string }> {
  private picked: string | undefined;

  constructor(private readonly redraw: () => void) {}

  view(plot: Plot<Sample>, samples: Sample[]): Tag {
    const shown = samples.find((sample) => sample.time === this.picked) ?? samples.at(-1);
    const legend = plot.lines.map((line, i) =>
      h("li", { class: `series${i}` }, line.label, " ", h("strong", {}, shown ? plot.format(line.value(shown)) : "–")),
    );
    return h(
      "section.card.chart",
      {},
      h("header", {}, h("h2", {}, plot.title), h("ul.legend", {}, legend)),
      samples.length < 2 ? h("p.empty", {}, "Gathering the first samples…") : this.picture(plot, samples),
    );
  }

  private picture(plot: Plot<Sample>, samples: Sample[]): Child {
    const last = samples.length - 1;
    const top = ceiling(Math.max(plot.floor, ...plot.lines.flatMap((line) => samples.map(line.value))));
    const x = (index: number) => ((index / last) * size).toFixed(1);
    const picked = samples.findIndex((sample) => sample.time === this.picked);
    const pick = (index?: number) => {
      this.picked = index === undefined ? undefined : samples[Math.max(0, Math.min(last, index))]?.time;
      this.redraw();
    };
    const point = (event: PointerEvent) => {
      const box = (event.currentTarget as Element).getBoundingClientRect();
      pick(Math.round(((event.clientX - box.left) / box.width) * last));
    };
    const keydown = (event: KeyboardEvent) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (step) pick((picked < 0 ? last : picked) + step);
    };
    const curves = plot.lines.map((line, i) => {
      const points = samples.map((sample, index) => `${x(index)},${(size - (line.value(sample) / top) * size).toFixed(1)}`).join(" ");
      return h("g", { class: `series${i}` }, h("polygon", { points: `0,${size} ${points} ${size},${size}` }), h("polyline", { points }));
    });
    return h(
      "div.plot",
      {},
      h("div.scale", {}, [top, top / 2, 0].map((value) => h("span", {}, plot.format(value)))),
      h(
        "svg",
        {
          viewBox: `0 0 ${size} ${size}`,
          preserveAspectRatio: "none",
          role: "img",
          tabindex: 0,
          "aria-label": `${plot.title} over time. The left and right arrows pick a moment.`,
          on: { pointermove: point, pointerdown: point, pointerleave: () => pick(), blur: () => pick(), keydown },
        },
        h("path.grid", { d: `M0 0H${size}M0 ${size / 2}H${size}M0 ${size}H${size}` }),
        curves,
        picked >= 0 && h("path.cursor", { d: `M${x(picked)} 0V${size}` }),
      ),
      h(
        "div.times",
        {},
        h("span", {}, clock(samples[0]?.time ?? 0)),
        h("span", {}, picked >= 0 ? h("strong", {}, clock(this.picked ?? 0)) : plot.note),
        h("span", {}, clock(samples[last]?.time ?? 0)),
      ),
    );
  }
}
