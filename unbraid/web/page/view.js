// The page is described afresh from its state, and `patch` changes only the nodes that differ. So the focus, a
// selection, typed text and scroll positions all stay. Chat only ever becomes a text node, never HTML.

/**
 * Describes an element, as in h("a.tag", {href}, "text", child). Children that are false, null or "" are left out.
 * A `key` identifies an item of a list. `on…` sets a handler, `--…` a CSS variable, and the rest are attributes.
 */
function h(name, props, ...children) {
  return {name, key: props.key, props, children};
}

/** Describes an element that `make` is asked for only when one of its `inputs` has changed. */
function memo(name, key, inputs, make) {
  return {name, key, inputs, make};
}

function patch(parent, children) {
  const wanted = new Map(flatten(children)), nodes = new Map();
  for (const node of [...parent.childNodes]) {
    if (wanted.has(node.identity)) nodes.set(node.identity, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [identity, description] of wanted) {
    const node = nodes.get(identity) ?? Object.assign(create(description), {identity});
    update(node, description);
    // Moving a node would take the focus from it, so the nodes before it are moved instead.
    while (next && node !== next && node.parentNode && node.contains(document.activeElement)) {
      next = next.nextSibling;
      next.previousSibling.remove();
    }
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** Returns [identity, description] pairs. A child with no key is known by its place among the arguments. */
function flatten(children, path = "") {
  return children.flatMap((child, at) => {
    if (Array.isArray(child)) return flatten(child, `${path}${at}.`);
    if (!child && child !== 0) return [];
    return [[`${child.name} ${child.key == null ? path + at : `key ${child.key}`}`, child]];
  });
}

function create({name}) {
  if (!name) return document.createTextNode("");
  return document.createElement(name.split(".")[0]);
}

function update(node, description) {
  if (!description.name) {
    if (node.data !== String(description)) node.data = description;
    return;
  }
  const {inputs} = description;
  if (inputs && node.inputs?.every((each, at) => each === inputs[at])) return;
  const {name, props: {key, ...props}, children} = inputs ? description.make() : description, old = node.props ?? {};
  props.class = [name.split(".").slice(1), props.class].flat().filter(Boolean).join(" ") || null;
  Object.assign(node, {inputs, props});
  patch(node, children);
  for (const prop of new Set([...Object.keys(old), ...Object.keys(props)])) {
    const value = props[prop];
    if (prop.startsWith("on")) node[prop] = value;
    else if (prop === "value" && node.matches("select")) node.value = value;
    else if (value === old[prop]) continue;
    else if (prop.startsWith("--")) node.style.setProperty(prop, value);
    else if (value == null || value === false) node.removeAttribute(prop);
    else node.setAttribute(prop, value === true ? "" : value);
  }
}
