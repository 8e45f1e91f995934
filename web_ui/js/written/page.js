// A page that `rlhp/web/files.py` has written as a file. It has no server, and holds what it shows.

export const content = JSON.parse(document.body.dataset.content);

document.title = content.title;
document.querySelector("#env").textContent = content.title;
