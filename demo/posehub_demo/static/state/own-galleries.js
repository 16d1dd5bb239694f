// Changes to the user's own galleries. They are applied one at a time, in order.
import { config, OWN_PHOTOS, OWN_ZIP } from "./config.js";
import { checkFileSize, forgetFile, registerFile } from "./files.js";
import { clearCache, defineResource } from "./resources.js";
import { createId } from "./storage.js";
import { setState, state, updateState } from "./store.js";

export const getChangeSlot = (gallery) => `change ${gallery}`;

// Queues `change`. With `replacesPending`, the gallery's earlier changes that have not finished are dropped.
function enqueueChange(gallery, change, { replacesPending = false } = {}) {
  const kept = state.galleryChanges.filter((other) => !replacesPending || other.gallery !== gallery);
  setState({ galleryChanges: [...kept, { id: createId(), gallery, ...change }] });
}

function finishChange(change) {
  for (const id of change.uploads ?? []) forgetFile(id);
  setState({ galleryChanges: state.galleryChanges.filter((other) => other.id !== change.id) });
}

function applySummary(change, summary) {
  finishChange(change);
  clearCache(); // so that no result keeps a deleted photo
  updateState("ownGalleries", { [change.gallery]: summary });
  const hasNewPeople = change.uploads && summary.photo_count + summary.video_count > 0;
  if (change.gallery === OWN_ZIP) {
    if (change.uploads) updateState("leaderboard", { gallery: OWN_ZIP, isStarted: true, row: 0, cell: null });
  } else if (hasNewPeople) {
    updateState("options", { gallery: OWN_PHOTOS });
  } else if (!summary && state.options.gallery === OWN_PHOTOS) {
    updateState("options", { gallery: config.galleries[0] });
  }
  if (!summary && state.leaderboard.gallery === change.gallery) updateState("leaderboard", { isStarted: false });
}

for (const gallery of [OWN_PHOTOS, OWN_ZIP]) {
  defineResource(getChangeSlot(gallery), ({ galleryChanges }) => {
    const change = galleryChanges.find((other) => other.gallery === gallery);
    const onError = (message) => {
      finishChange(change);
      updateState("errors", { [gallery]: message });
      if (change.uploads) enqueueChange(gallery, {}); // a stopped or superseded change may still have been applied
    };
    const onDone = ({ summary }) => applySummary(change, summary);
    return change && { action: "change_gallery", arguments: change, onDone, onError };
  });
}

export function addFiles(gallery, files) {
  const refusals = files.map(checkFileSize).filter(Boolean);
  let accepted = files.filter((file) => !checkFileSize(file));
  const byteCount = accepted.reduce((sum, file) => sum + file.size, 0);
  if (accepted.length > config.max_gallery_photos || byteCount > config.max_gallery_bytes) {
    const limit = `${config.max_gallery_photos} photos and ${config.max_gallery_bytes / 2 ** 30} GiB`;
    refusals.push(`The app holds at most ${limit}, so these files were not added.`);
    accepted = [];
  }
  updateState("errors", { [gallery]: refusals.join(" ") });
  if (accepted.length === 0) return;
  enqueueChange(gallery, { uploads: accepted.map(registerFile) }, { replacesPending: gallery === OWN_ZIP });
}

export function clearGallery(gallery) {
  updateState("errors", { [gallery]: "" });
  enqueueChange(gallery, { clear: true }, { replacesPending: true });
}
