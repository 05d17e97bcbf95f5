// Small helpers for building the page. Text goes in only as text, never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className = "", ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// Unlike `disabled`, this leaves the keyboard's focus where it is.
export const setEnabled = (control, enabled) => control.setAttribute("aria-disabled", !enabled);
