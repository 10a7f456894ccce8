/** Copying and downloading a result. The console holds all of it, and the page only a part. */
import { useEffect, useState } from "preact/hooks";
import { faultOf, file, Refused } from "../common/api";
import { copy, download } from "../common/files";
import type { Fault } from "../common/types";
import { Menu } from "../common/widgets";

const FORMS = ["CSV", "JSON", "YAML"];
/** Without it, Excel reads a CSV file in the system's own encoding. */
const BYTE_ORDER_MARK = "\uFEFF";

export function useExport(subject: object) {
  const [told, setTold] = useState<{ done?: string; fault?: Fault }>({});
  useEffect(() => {
    const timer = setTimeout(() => setTold({}), told.fault ? 10_000 : 3000);
    return () => clearTimeout(timer);
  }, [told]);
  const fetched = (form: string) => file("page/export", { ...subject, form: form.toLowerCase() });
  const failed = (error: unknown) => setTold({ fault: faultOf(error) });

  function copyAs(form: string) {
    setTold({}); // an earlier "Copied" must not speak for this copy
    const content = fetched(form);
    copy(content).then(
      () => setTold({ done: `Copied as ${form}.` }),
      () =>
        content
          .then(() => Promise.reject(new Refused({ error: "The browser refused to copy this." })))
          .catch(failed),
    );
  }
  function downloadAs(form: string) {
    const mark = form === "CSV" ? BYTE_ORDER_MARK : "";
    fetched(form).then((all) => download(`result.${form.toLowerCase()}`, [mark, all]), failed);
  }
  return { ...told, copyAs, downloadAs };
}

export const ExportMenu = ({ copyAs, downloadAs }: ReturnType<typeof useExport>) => (
  <Menu icon="download" label="Export" short>
    {FORMS.map((form) => (
      <button class="choice" onClick={() => downloadAs(form)}>
        Download as {form}
      </button>
    ))}
    {isSecureContext &&
      FORMS.map((form) => (
        <button class="choice" onClick={() => copyAs(form)}>
          Copy as {form}
        </button>
      ))}
  </Menu>
);
