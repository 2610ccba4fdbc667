// The statistics view: a channel's totals, and bar charts of its latest periods. All its times are UTC.

const MAX_PERIODS = 60;
const OUTCOMES = ["solved", "answered", "open"];

class StatsView extends View {
  tab = "stats";

  async load() {
    const [total] = (await this.api.stats(this.channel, "all")).periods;
    const days = total && (new Date(total.end) - new Date(total.start)) / DAY;
    const usual = days > 7 * MAX_PERIODS ? "month" : days > MAX_PERIODS ? "week" : "day";
    const by = ["day", "week", "month"].includes(this.route.by) ? this.route.by : usual, starts = total ? periodStarts(by, total) : [];
    const {periods} = total ? await this.api.stats(this.channel, by, starts[0].toJSON()) : {periods: []};
    const byStart = new Map(periods.map((each) => [new Date(each.start).getTime(), each]));
    const labels = new Intl.DateTimeFormat(undefined, {timeZone: "UTC", ...(by === "month" ? {month: "short", year: "numeric"} : {dateStyle: "medium"})});
    const labelOf = (start, at) => (isUndated(start.toJSON()) ? `${by} ${at + 1}` : labels.format(start));
    Object.assign(this, {total, by, periods: starts.map((start, at) => ({...byStart.get(start.getTime()), label: labelOf(start, at)}))});
  }

  heading() {
    const choices = ["Day", "Week", "Month"].map((text) => [text, this.href({view: "stats", by: text.toLowerCase()}), this.by === text.toLowerCase()]);
    return heading("Statistics", "The totals are of all time", switcher("Length of a period", choices));
  }

  body() {
    const {total, by, periods} = this;
    if (!total) return h("p.empty", {id: "empty"}, "Nobody has said anything yet.");
    const percent = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`), wait = total.median_seconds_to_answer;
    const figures = {
      Messages: total.messages.toLocaleString(), Questions: total.questions.toLocaleString(),
      Answered: percent(total.answered_share), Solved: percent(total.solved_share),
      "Median wait for an answer": wait == null ? "–" : wait < 60 ? plural(Math.round(wait), "second") : duration(1000 * wait),
    };
    const hours = total.messages_by_hour.map((messages, hour) => ({messages, label: `${String(hour).padStart(2, "0")}:00`}));
    return h("div.stats", {},
      h("dl.figures", {}, Object.entries(figures).map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)))),
      barChart(`Questions each ${by}`, periods, OUTCOMES),
      barChart(`Messages each ${by}`, periods, ["messages"]),
      barChart("Messages by hour of the day (UTC)", hours, ["messages"]),
      total.helpers.length > 0 && h("section.chart", {}, h("h2", {}, "Who gave the most answers"),
        h("ol.helpers", {}, total.helpers.map(({name, answers}) => h("li", {},
          h("bdi", {}, name), h("span", {}, h("i.messages", {"--share": answers / total.helpers[0].answers})), answers.toLocaleString())))));
  }
}

/** Returns the starts of the last periods of a span, those in which nobody spoke too. A week starts on Monday. */
function periodStarts(by, {start, end}) {
  const last = new Date(new Date(end) - 1), [year, month, day] = [last.getUTCFullYear(), last.getUTCMonth(), last.getUTCDate()];
  const back = (count) => new Date({
    day: Date.UTC(year, month, day - count),
    week: Date.UTC(year, month, day - ((last.getUTCDay() + 6) % 7) - 7 * count),
    month: Date.UTC(year, month - count, 1),
  }[by]);
  const starts = [back(0)];
  while (starts.length < MAX_PERIODS && starts[0] > new Date(start)) starts.unshift(back(starts.length));
  return starts;
}

/** Each row has a `label`, and a number for each of the `series`, which are stacked. The table has the same figures. */
function barChart(title, rows, series) {
  const values = (row) => series.map((name) => row[name] ?? 0), sum = (row) => values(row).reduce((a, b) => a + b);
  const top = Math.max(1, ...rows.map(sum));
  const bar = (row) => h("div", {title: `${row.label}: ${values(row).map((value, at) => `${value.toLocaleString()} ${series[at]}`).join(", ")}`},
    values(row).map((value, at) => value > 0 && h("i", {class: series[at], "--share": value / top})));
  return h("section.chart", {},
    h("h2", {}, title),
    h("small.scale", {}, top.toLocaleString(), series.length > 1 && h("span", {}, series.map((name) => [h("i", {class: name}), name]))),
    h("div.bars", {role: "img", "aria-label": `${title}. The table below has the figures.`}, rows.map(bar)),
    h("small.scale", {}, h("span", {}, rows[0].label), rows[1] && h("span", {}, rows.at(-1).label)),
    h("details", {}, h("summary", {}, "Show as a table"), h("table", {},
      h("tr", {}, ["when", ...series].map((name) => h("th", {scope: "col"}, name))),
      rows.map((row) => h("tr", {}, h("th", {scope: "row"}, row.label), values(row).map((value) => h("td", {}, value.toLocaleString())))))));
}
