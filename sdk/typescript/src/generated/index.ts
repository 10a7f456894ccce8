// Made by generate.py from Kubewright's Python types. Do not edit.
import { constructFor } from '../base.js';
import type * as types from './types.js';

export * as eevee from './eevee.js';

/** One module of a bot: its pods, configuration and volume. Emits `kind: botmodule`. */
export class botmodule extends constructFor<types.BotModuleSpec>('eevee.bot/v1', 'botmodule') {}
export type botmoduleSpec = types.BotModuleSpec;

/** How modules reach each other: a NATS server and its token. Emits `kind: ipcconfig`. */
export class ipcconfig extends constructFor<types.IpcConfigSpec>('eevee.bot/v1', 'ipcconfig') {}
export type ipcconfigSpec = types.IpcConfigSpec;

/** An S3 bucket that holds backups. Emits `kind: s3store`. */
export class s3store extends constructFor<types.S3StoreSpec>('eevee.bot/v1', 's3store') {}
export type s3storeSpec = types.S3StoreSpec;

/** Backs up the volume of each botmodule that names it. Emits `kind: backupschedule`. */
export class backupschedule extends constructFor<types.BackupScheduleSpec>('eevee.bot/v1', 'backupschedule') {}
export type backupscheduleSpec = types.BackupScheduleSpec;

/** Restores a module's volume from a backup, once. Emits `kind: backuprestore`. */
export class backuprestore extends constructFor<types.BackupRestoreSpec>('eevee.bot/v1', 'backuprestore') {}
export type backuprestoreSpec = types.BackupRestoreSpec;
