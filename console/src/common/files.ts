export function download(name: string, content: BlobPart[]) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(content, { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Safari lets a page copy only during the click, so the clipboard is handed the promise. */
export async function copy(content: Promise<Blob>) {
  const text = content.then((blob) => blob.slice(0, blob.size, "text/plain"));
  await navigator.clipboard.write([new ClipboardItem({ "text/plain": text })]);
}
