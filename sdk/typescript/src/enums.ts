export type { BotModuleReference, S3StoreReference } from './generated/types.js';
export { toJson_BotModuleReference, toJson_S3StoreReference } from './generated/types.js';

export enum StatusReasons {
  created = 'created',
  updated = 'updated',
  deleted = 'deleted',
  modified = 'modified',
  unknown = 'unknown',
}
