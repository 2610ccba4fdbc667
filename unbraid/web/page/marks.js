// In a thread, shows each question's status and answer, and lets the reader change them.

const STATUSES = {open: "Open", answered: "Answered", solved: "Solved", none: "Not a question"};
const MODEL = {model: "Let Unbraid judge"};

/** `setMark(number, mark)` stores a mark, or removes it if `mark` is null. `hrefOf` links to a message by its number. */
function drawMarks(transcript, questions, hrefOf, setMark) {
  const spoken = [...transcript.rows.values()].filter(({message}) => message.text && message.kind !== "system");
  const byNumber = new Map(questions.map((each) => [each.number, each])), answers = new Set(questions.map((each) => each.answer_number));
  let latest = null;
  for (const {item, message: {number}} of spoken) {
    const question = byNumber.get(number), asked = latest;
    const isElsewhere = question?.answer_number && !transcript.rows.has(question.answer_number);
    const marks = element("span.marks", {},
      question && menu("Status", {...STATUSES, ...(question.marked && MODEL)}, question.status, (status) => setMark(number, markFor(status))),
      isElsewhere && element("a", {href: hrefOf(question.answer_number)}, "The answer is in another thread"),
      answers.has(number) && element("b", {}, "✓ the answer"),
      !question && menu("Mark", {"": "Mark", ...(asked && {answer: "It is the answer"}), open: "It asks a question"}, "",
        (choice) => (choice === "answer" ? setMark(asked.number, {answer: number}) : setMark(number, markFor(choice)))));
    const old = item.querySelector(".marks");
    if (!old) item.querySelector(".text").append(marks);
    else if (!old.isEqualNode(marks) || old.lastChild.value !== marks.lastChild.value) old.replaceWith(marks);
    latest = question ?? latest;
  }
}

function markFor(choice) {
  return choice === "model" ? null : {status: choice === "none" ? null : choice};
}

function menu(label, choices, chosen, onChoice) {
  return element("select", {ariaLabel: label, onchange: ({target}) => onChoice(target.value)},
    ...Object.entries(choices).map(([value, text]) => element("option", {value, defaultSelected: value === chosen}, text)));
}
