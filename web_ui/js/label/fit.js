// Arranges a larger query's clips in the rows that show them largest. That depends on their shape and on the screen's.

export function fitClips(grid) {
  const clip = grid.firstElementChild;
  if (!clip || !grid.clientWidth) return;
  const count = grid.children.length;
  const style = getComputedStyle(grid);
  const aspect = Number(style.getPropertyValue("--aspect")) || 1;
  const [across, down] = [parseFloat(style.columnGap), parseFloat(style.rowGap)];
  const caption = clip.lastElementChild.offsetHeight;
  let widest = { width: 0, columns: count };
  for (let rows = 1; rows <= count; rows++) {
    const columns = Math.ceil(count / rows);
    const height = (grid.clientHeight - (rows - 1) * down) / rows - caption;
    const width = Math.floor(Math.min((grid.clientWidth - (columns - 1) * across) / columns, height * aspect));
    if (width > widest.width) widest = { width, columns };
  }
  grid.style.gridTemplateColumns = `repeat(${widest.columns}, ${widest.width}px)`;
}
