// Finds the pages that have every word of the query. search.py describes the files of the index.
"use strict";

// search.py has the same five values.
const PAGES_PER_FILE = 50;
const PREFIX_LETTERS = 4, MAX_LETTERS = 40;
const IN_TITLE = "!";
const UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff";

const WORD = new RegExp(
  `([${UNSPACED}]+)|((?:(?![${UNSPACED}])[\\p{L}\\p{N}\u0900-\u0963\u0966-\u0dff])+)`, "gu");
const MAX_TERMS = 32, RESULTS_AT_ONCE = 20;

function termsIn(text) {
  const plain = text.normalize("NFKD").toLowerCase().replace(/(?![\u0900-\u0eff])\p{M}/gu, "")
    .replaceAll("\u00df", "ss").replaceAll("\u03c2", "\u03c3");
  const terms = [...plain.matchAll(WORD)].flatMap(([, unspaced, word]) => {
    if (word) return [[...word].slice(0, MAX_LETTERS).join("")];
    return unspaced.length === 1 ? [unspaced] : [...unspaced.slice(1)].map((second, at) => unspaced[at] + second);
  });
  return [...new Set(terms)];
}

function hash(term) {
  return [...term].slice(0, PREFIX_LETTERS).reduce((value, letter) => (value * 131 + letter.codePointAt(0)) % 1000003, 0);
}

const loaded = new Map();

function load(name, version) {
  if (!loaded.has(name)) {
    loaded.set(name, new Promise((resolve, reject) => {
      const script = document.createElement("script");
      script.src = `search/${name}.js?v=${version}`;
      script.onload = () => resolve(script.data);
      script.onerror = reject;
      document.head.append(script);
    }));
  }
  return loaded.get(name);
}

// Map the numbers of the pages that have a term to their scores. A term that is long enough also
// matches longer words, once it has lost any English ending: "glazes" finds "glazing".
async function scoresOf(term, part) {
  const stem = term.replace(new RegExp(`^(.{${PREFIX_LETTERS},}?)(?:ing|ed|es|s|e)$`, "u"), "$1");
  const isPrefix = [...stem].length >= PREFIX_LETTERS, scores = new Map();
  for (const listed of await load(`${part.period}/words-${hash(term) % part.files}`, part.version)) {
    const word = listed[0].replace(IN_TITLE, "");
    if (word !== term && !(isPrefix && word.startsWith(stem))) continue;
    const score = (word === term ? 2 : 1) + (word === listed[0] ? 0 : 2);
    let number = 0;
    for (const gap of listed.slice(1)) {
      number += gap;
      scores.set(number, Math.max(score, scores.get(number) ?? 0));
    }
  }
  return scores;
}

async function hitsIn(part, terms) {
  const scores = await Promise.all(terms.map((term) => scoresOf(term, part)));
  return [...scores[0].keys()]
    .filter((number) => scores.every((each) => each.has(number)))
    .sort((one, other) => one - other)
    .map((number) => ({ part, number, score: scores.reduce((sum, each) => sum + each.get(number), 0) }));
}

// Return the best hits first, and among equal ones the latest.
async function search(terms) {
  const parts = await load("parts", Date.now());
  const hits = await Promise.all(parts.map((part) => hitsIn(part, terms)));
  return hits.flat().reverse().sort((one, other) => other.score - one.score);
}

// Strings become text nodes, so chat is never read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function resultOf({ part, number }) {
  const pages = await load(`${part.period}/pages-${Math.floor(number / PAGES_PER_FILE)}`, part.version);
  const [href, title, summary, status, facts] = pages[number % PAGES_PER_FILE];
  const badge = status ? [element("span", { className: `status ${status}` }, status === "open" ? "unanswered" : status), " "] : [];
  return element("li", {},
    element("a", { href, dir: "auto" }, title),
    element("p", { dir: "auto" }, summary),
    element("p", { className: "facts" }, ...badge, facts));
}

async function start() {
  const [outcome, results, more] = ["outcome", "results", "more"].map((id) => document.getElementById(id));
  const box = document.querySelector("input[name=q]");
  const fail = () => { outcome.textContent = "The search index could not be loaded. Try again."; };
  box.value = new URLSearchParams(location.search).get("q") ?? "";
  const terms = termsIn(box.value).slice(0, MAX_TERMS);
  if (!terms.length) {
    outcome.textContent = "Type some words into the box above.";
    return box.focus();
  }
  outcome.textContent = "Searching\u2026";
  try {
    const hits = await search(terms), count = hits.length;
    const showMore = async () => {
      more.hidden = true;
      results.append(...await Promise.all(hits.splice(0, RESULTS_AT_ONCE).map(resultOf)));
      more.hidden = !hits.length;
    };
    more.onclick = () => showMore().catch(fail);
    await showMore();
    outcome.textContent = count ? `${count.toLocaleString("en")} result${count > 1 ? "s" : ""}` : "No conversation has all of these words.";
  } catch {
    fail();
  }
}

start();
