// Runs in the notebook's own page, and points the cell's frame to where this browser can reach the run.

const isLoopback = (host) => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(host);

/** Jupyter's own path, as JupyterLab and the classic notebook each state it. Other front ends have none. */
const jupyterPath = () => JSON.parse(document.getElementById("jupyter-config-data")?.textContent ?? "{}").baseUrl ?? document.body.dataset.baseUrl;

const findPage = async (frameId, pageLink, hubPath) => {
  const [frame, link, base] = [document.getElementById(frameId), new URL(pageLink), jupyterPath() ?? hubPath];
  const point = (address) => frame.src === address.href || (frame.src = address);
  if (window.google?.colab) {
    const proxy = await google.colab.kernel.proxyPort(Number(link.port));
    return point(new URL(proxy.replace(/\/$/, "") + link.pathname, location));
  }
  if (base === null) return;
  const proxied = new URL(`${base.replace(/\/$/, "")}/proxy/${link.port}${link.pathname}`, location);
  const reply = await fetch(`${proxied}api/status`).catch(() => null);
  if (reply?.ok) return point(proxied);
  if (jupyterPath() === undefined) return;
  if (!isLoopback(link.hostname)) link.hostname = location.hostname; // it was served to the network, with `host`
  point(link);
  if (link.hostname === location.hostname || isLoopback(location.hostname)) return;
  const advice = document.createElement("p");
  advice.textContent = `If the page does not show below, and its run is going: install jupyter-server-proxy where Jupyter runs and restart that, or set RLHP_PROXY_URL, or tunnel port ${link.port}.`;
  frame.before(advice);
};
