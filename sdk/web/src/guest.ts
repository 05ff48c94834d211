// Guests sign in with an Ed25519 key, which the browser keeps and never reveals.

import { type Bytes, concat, utf8 } from "./bytes.js";

const DATABASE = "thwonk";
const STORE = "guests";

/** Makes the key of a new guest. To store it yourself, ask for one that can be exported. */
export async function newGuestKey(exportable = false): Promise<CryptoKeyPair> {
  if (!crypto.subtle) throw new Error("a guest needs WebCrypto, which a page has only over https or on localhost");
  return crypto.subtle.generateKey("Ed25519", exportable, ["sign", "verify"]) as Promise<CryptoKeyPair>;
}

/** Returns the key that this origin keeps under a name, making it at first use. */
export async function keptGuestKey(name: string): Promise<CryptoKeyPair> {
  if (typeof indexedDB === "undefined") throw new Error("there is no IndexedDB here to keep a guest's key in; pass { guest: await newGuestKey() }");
  const fresh = await newGuestKey();
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open(DATABASE);
    opening.onerror = () => reject(opening.error);
    opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
    opening.onsuccess = () => {
      // In one transaction, so that two tabs that start together get one key.
      const transaction = opening.result.transaction(STORE, "readwrite");
      const kept = transaction.objectStore(STORE).get(name) as IDBRequest<CryptoKeyPair | undefined>;
      kept.onsuccess = () => kept.result ?? transaction.objectStore(STORE).put(fresh, name);
      transaction.oncomplete = () => resolve(kept.result ?? fresh);
      transaction.onabort = () => reject(transaction.error);
      opening.result.close();
    };
  });
}

export async function proveGuest(key: CryptoKeyPair, binding: Bytes): Promise<{ guestKey: Bytes; signature: Bytes }> {
  return {
    guestKey: new Uint8Array(await crypto.subtle.exportKey("raw", key.publicKey)),
    signature: new Uint8Array(await crypto.subtle.sign("Ed25519", key.privateKey, concat([utf8("thwonk guest sign-in"), binding]))),
  };
}
