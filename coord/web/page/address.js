// What the page shows is named after the "#" of its address, so that every view can be linked to.

/**
 * `view` is "timeline", "mine" or "operate". `id` opens a reservation beside it, and `book` a form.
 * @typedef {{view?: string, id?: string, occurrence?: string, book?: string, token?: string}} Place
 */

/** @returns {Place} */
export function currentPlace() {
  const text = location.hash.slice(1);
  // Earlier releases linked to a reservation by its id alone.
  return {view: 'timeline', ...Object.fromEntries(new URLSearchParams(text && !text.includes('=') ? `id=${text}` : text))};
}

/** A link within the present view, unless the place names another. A bare "#" would scroll to the top. @param {Place} place @returns {string} */
export function linkTo(place) {
  const pairs = Object.entries({view: currentPlace().view, ...place}).flatMap(([name, value]) => value ? [[name, value]] : []);
  return `#${new URLSearchParams(pairs)}`;
}

/** @param {{id: string, occurrence?: number}} window @returns {string} */
export const linkToWindow = ({id, occurrence}) => linkTo({id, occurrence: occurrence?.toString()});
