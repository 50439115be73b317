// Keeps the keyboard's focus where it was, when what has it is drawn anew.

const FOCUSABLE = "a[href], button, input, select, summary, [tabindex]";

/** What an element is called, apart from any count that may change. */
function signatureOf(element) {
  const name = element.dataset.key ?? element.getAttribute("aria-label") ?? element.textContent;
  return `${element.tagName} ${name.replace(/\(.*left\)/, "").slice(0, 200)}`;
}

const focusables = (root) => [...root.querySelectorAll(FOCUSABLE)].filter((one) => !one.closest("[hidden]"));

/** Plain data by which to find the focused element again, or null if the focus is elsewhere. */
function markFocus(root) {
  const focused = document.activeElement;
  if (focused === root || !root.contains(focused)) return null;
  const [all, signature] = [focusables(root), signatureOf(focused)];
  const alike = all.filter((one) => signatureOf(one) === signature);
  return { signature, nth: alike.indexOf(focused), place: all.indexOf(focused) };
}

/** If that element is gone, the focus goes to what stands in its place. */
function restoreFocus(root, mark) {
  if (!mark) return;
  const all = focusables(root);
  const alike = all.filter((one) => signatureOf(one) === mark.signature);
  const target = alike[mark.nth] ?? alike[0] ?? all[mark.place] ?? all.at(-1) ?? root.closest(FOCUSABLE);
  target?.focus({ preventScroll: true });
}

/** The attributes that make a drawing's shape a button, for the keyboard too. */
function asButton(label, act) {
  const onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    act();
  };
  return { role: "button", tabindex: 0, "aria-label": label, onclick: act, onkeydown };
}
