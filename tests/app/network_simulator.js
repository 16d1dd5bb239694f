// Wraps `fetch`, so that tests can hold back, delay and drop the page's requests to its own routes.
{
  const realFetch = window.fetch.bind(window);
  const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
  const network = { actions: [], heldAction: null, heldReplies: [], seed: 1, dropRate: 0, maxDelay: 0, dropCount: 0 };
  window.network = network;

  const getRandom = () => {
    network.seed = (network.seed * 48271) % 2147483647;
    return network.seed / 2147483647;
  };
  const delayOrDrop = async () => {
    const [delay, isDropped] = [getRandom() * network.maxDelay, getRandom() < network.dropRate];
    if (delay) await sleep(delay);
    if (!isDropped) return;
    network.dropCount++;
    throw new TypeError("Failed to fetch");
  };

  // Delivers the held replies, the newest first.
  network.release = () => {
    network.heldAction = null;
    for (const deliver of network.heldReplies.splice(0).toReversed()) deliver();
  };

  window.fetch = async (url, options) => {
    if (!String(url).includes("/posehub/")) return realFetch(url, options);
    const action = String(url).split("/").at(-1);
    network.actions.push(action);
    await delayOrDrop();
    // Without its abort signal, a superseded request still reaches the server, and its reply still reaches the page.
    const response = await realFetch(url, { ...options, signal: undefined });
    if (action === network.heldAction) await new Promise((resolve) => network.heldReplies.push(resolve));
    await delayOrDrop();
    return response;
  };
}
