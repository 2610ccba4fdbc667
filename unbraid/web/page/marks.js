// In a thread, shows each question's status and answer, and lets the reader change them.

const STATUSES = {open: "Open", answered: "Answered", solved: "Solved", none: "Not a question"};

/** `setMark(number, mark)` stores a mark, or removes it if `mark` is null. `hrefOf` links to a message by its number. */
function drawMarks(transcript, questions, hrefOf, setMark) {
  const spoken = [...transcript.rows.values()].filter(({message}) => message.text && message.kind !== "system");
  const byNumber = new Map(questions.map((each) => [each.number, each])), answers = new Set(questions.map((each) => each.answer_number));
  let latest = null;
  for (const {item, message: {number}} of spoken) {
    const question = byNumber.get(number), asked = latest;
    const isElsewhere = question?.answer_number && !transcript.rows.has(question.answer_number);
    const marks = element("span.marks", {},
      (question || (!questions.length && item === spoken[0].item)) && statusMenu(question, (mark) => setMark(number, mark)),
      isElsewhere && element("a", {href: hrefOf(question.answer_number)}, "The answer is in another thread"),
      answers.has(number) && element("b", {}, "✓ the answer"),
      asked && !question && !answers.has(number) && element("button", {onclick: () => setMark(asked.number, {answer: number})}, "Mark as the answer"));
    const old = item.querySelector(".marks");
    if (!old) item.querySelector(".text").append(marks);
    else if (!old.isEqualNode(marks)) old.replaceWith(marks);
    latest = question ?? latest;
  }
}

function statusMenu(question, setMark) {
  const choices = Object.entries({...STATUSES, ...((question?.marked ?? true) && {model: "Let Unbraid judge"})});
  // A question keeps its answer when it goes from answered to solved, or back.
  const markFor = (status) => ({status: status === "none" ? null : status, answer: /answered|solved/.test(status) ? question?.answer_number : null});
  return element("select", {ariaLabel: "Status", onchange: ({target: {value}}) => setMark(value === "model" ? null : markFor(value))},
    ...choices.map(([value, label]) => element("option", {value, defaultSelected: value === (question?.status ?? "none")}, label)));
}
